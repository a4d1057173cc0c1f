#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"

// Whether a variable, flag, header or parameter is named like a credential.
namespace bulkhead::credentials {

// Each use pays differently for a wrong answer, so each has its own test.
enum class NameTest {
  // Any part of the name counts, so KEYBOARD does. A false match only hides a harmless value. Masked text is
  // pinned in users' locks: changing this test makes their entries ask for approval again.
  to_mask,
  // Any part of the name counts, but not the short forms (PASS, PWD, PAT) or CREDENTIAL. A false match marks
  // a server's results as private, and so causes questions; PWD is usually just the working folder.
  to_label,
  // Whole words only, and not a name that merely describes a credential, such as TOKEN_URL. A false match
  // moves a setting into the secret store, or puts a false finding in an audit.
  to_extract,
};

bool is_credential_name(std::string_view name, NameTest test);

// The name's words in capitals: "my-key" and "myKey" give "MY_KEY".
std::string variable_name_for(std::string_view words);

// The flag that argument `at` is the value of, as "--token" in `--token abc`. Empty if there is none.
std::string_view flag_before(const Strings& arguments, size_t at);

}  // namespace bulkhead::credentials
