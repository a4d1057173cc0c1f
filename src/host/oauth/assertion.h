#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead::auth {

struct AssertionClaims {
  std::string_view client_id;
  std::string_view audience;
  std::string_view key_id;  // Left out if it is empty.
};

// A signed, short-lived JWT that proves who the client is (RFC 7523). The key decides the algorithm:
// RS256, ES256, ES384, ES512 or EdDSA. If `pem` also holds the key's certificate, the JWT names that by its
// thumbprints, as Entra requires.
Result<std::string> client_assertion(std::string_view pem, const AssertionClaims& claims);

}  // namespace bulkhead::auth
