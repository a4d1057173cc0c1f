#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/http/head.h"
#include "model/policy/auth_checks.h"

namespace bulkhead::serve {

// auth.trusted_proxies: the load balancers, each of which appends its own peer to X-Forwarded-For.
class TrustedProxies {
 public:
  explicit TrustedProxies(const Strings& networks);

  bool cover(std::string_view address) const;

  // Who sent the request: the nearest address that is not a proxy's. What lies beyond that, the client wrote.
  std::string client_of(const http::Headers& headers, const std::string& peer) const;

 private:
  std::vector<policy::AddressRange> ranges_;
};

}  // namespace bulkhead::serve
