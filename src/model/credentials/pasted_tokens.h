#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"

// Finds the credentials that were pasted into a server's configuration, exactly enough to cut them out.
namespace bulkhead::credentials {

struct Token {
  size_t begin = 0;
  size_t size = 0;
  std::string name;  // A name for the variable that could hold it: "API_KEY".
};

// The credentials in `value`, in order. `name` is the variable, flag or header that it is given to, or empty.
// A ${reference} in a credential's place counts as one.
std::vector<Token> find_tokens(std::string_view name, std::string_view value);

// Only the password of a URL: for words that name code, whose digests look random but are no secret.
std::vector<Token> find_url_password(std::string_view value);

struct NamedValue {
  std::string_view name;
  std::string_view value;
};

// Argument `at` as find_tokens() takes it: named by its own `--token=` or `Authorization:`, or else by the
// flag before it.
NamedValue named_argument(const Strings& command, size_t at);

bool looks_like_path(std::string_view value);

}  // namespace bulkhead::credentials
