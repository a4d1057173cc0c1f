#include "model/policy/auth_settings.h"

#include "lib/net/address.h"
#include "lib/net/url.h"

namespace bulkhead::policy {

Strings supported_algorithms() {
  return {"RS256", "RS384", "RS512", "PS256", "PS384",  "PS512",
          "ES256", "ES384", "ES512", "EdDSA", "Ed25519"};
}

Strings loopback_redirects() { return {"http://127.0.0.1", "http://[::1]", "http://localhost"}; }

bool is_safe_key_source(std::string_view url) {
  const auto parsed = net::parse_url(url);
  if (!parsed || !parsed->userinfo.empty()) return false;
  const auto address = net::parse_address(parsed->host);
  return parsed->secure() || parsed->host == "localhost" ||
         (address && net::classify(*address) == net::AddressClass::loopback);
}

}  // namespace bulkhead::policy
