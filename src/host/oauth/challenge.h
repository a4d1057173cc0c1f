#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "lib/json/json.h"

namespace bulkhead::auth {

// What a server's WWW-Authenticate header asks of a Bearer client. All of it is the server's text.
struct Challenge {
  std::string error;              // "invalid_token", "insufficient_scope"
  std::string resource_metadata;  // A URL, unchecked.
  Strings scopes;
  bool operator==(const Challenge&) const = default;
};

// Reads the Bearer challenge among any others. What cannot be read is left empty.
Challenge parse_challenge(std::string_view header);

// The well-formed words of a space-separated list (RFC 6749, section 3.3), each once.
Strings parse_scopes(std::string_view text);
Strings merge_scopes(const Strings& first, const Strings& second);

Json challenge_to_json(const Challenge& challenge);
Challenge challenge_from_json(const Json& json);

}  // namespace bulkhead::auth
