#pragma once

#include <cstdint>
#include <string>

#include "lib/base/text.h"

namespace bulkhead::policy {

// oauth.* of a `url` entry.
struct OAuthClient {
  std::string client_id;      // Pre-registered, or the URL of a client metadata document.
  std::string client_secret;  // The name of one of the entry's secrets.
  std::string private_key;    // Likewise, for private_key_jwt.
  std::string grant;          // "authorization_code" when empty, or "client_credentials".
  std::string issuer;
  std::string resource;  // RFC 8707. The one that the server publishes, when empty.
  Strings scopes;
  uint16_t redirect_port = 0;
  bool operator==(const OAuthClient&) const = default;
};

}  // namespace bulkhead::policy
