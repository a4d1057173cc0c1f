#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead::auth {

// A signed, short-lived JWT that proves who the client is (RFC 7523). The key decides the algorithm:
// RS256, ES256, ES384, ES512 or EdDSA.
Result<std::string> client_assertion(std::string_view private_key_pem, std::string_view client_id,
                                     std::string_view issuer);

}  // namespace bulkhead::auth
