#pragma once

#include <string>
#include <string_view>

#include "lib/base/result.h"

// Throw-away certificate authorities.
namespace bulkhead::net {

struct Identity {
  std::string certificate;  // PEM
  std::string key;          // PEM
};

Result<Identity> make_authority();

// A server's certificate for one name or address, which must be normal (lib/net/host_grant.h).
Result<Identity> issue_certificate(const Identity& authority, std::string_view host);

}  // namespace bulkhead::net
