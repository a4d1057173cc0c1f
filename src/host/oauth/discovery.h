#pragma once

#include <optional>
#include <string>

#include "host/oauth/oauth_http.h"
#include "model/oauth/oauth_records.h"

namespace bulkhead::auth {

// An authorization server, and what the MCP server wants from it. Every URL has passed checked_url.
struct Provider {
  std::string resource;  // For RFC 8707, exactly as the MCP server publishes it.
  Strings resource_scopes;

  std::string issuer;
  net::Url token_endpoint;
  std::optional<net::Url> authorization_endpoint;
  std::optional<net::Url> registration_endpoint;
  std::optional<net::Url> revocation_endpoint;
  ClientMethods client_methods;
  bool has_pkce = false;
  bool sends_issuer = false;  // RFC 9207
  bool takes_metadata_documents = false;
  bool offers_offline_access = false;
};

// RFC 9728, then RFC 8414 or OpenID discovery. `challenge` is empty if the server has asked for no token.
Result<Provider> discover(const OAuthHttp& http, const std::optional<Challenge>& challenge);

// Refuses a document that names another issuer, or any endpoint that checked_url refuses.
Result<Provider> check_issuer_metadata(const RemoteServer& server, const std::string& issuer,
                                       const IssuerMetadata& metadata);

}  // namespace bulkhead::auth
