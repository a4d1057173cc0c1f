#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "lib/base/text.h"

namespace bulkhead::policy {

// oauth.* of a `url` entry.
struct OAuthClient {
  std::string client_id;      // Pre-registered, or the URL of a client metadata document.
  std::string client_secret;  // The name of one of the entry's secrets.
  std::string private_key;    // Likewise, for private_key_jwt.
  std::string grant;          // "authorization_code" when empty, "device_code" or "client_credentials".
  std::string issuer;
  std::string resource;  // RFC 8707. The one that the server publishes, when empty.
  Strings scopes;
  uint16_t redirect_port = 0;
  std::string redirect_host;  // "127.0.0.1" when empty, or "localhost".
  std::string redirect_path;  // "/callback" when empty.
  std::string auth_method;    // How client_secret is sent. One that the issuer offers, when empty.
  std::string key_id;         // The `kid` of private_key.
  std::string
      assertion_audience;  // "issuer" when empty, or "endpoint": the one that the assertion is sent to.
  std::map<std::string, std::string> parameters;  // For the authorization request. An empty one is left out.

  // Departures from the specification, which `audit` reports.
  bool assume_pkce = false;
  bool omit_resource = false;

  bool operator==(const OAuthClient&) const = default;
};

}  // namespace bulkhead::policy
