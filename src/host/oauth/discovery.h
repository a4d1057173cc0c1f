#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/oauth/challenge.h"
#include "host/oauth/web.h"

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
  Strings client_methods;
  bool has_pkce = false;
  bool sends_issuer = false;  // RFC 9207
  bool takes_metadata_documents = false;
  bool offers_offline_access = false;
};

// RFC 9728, then RFC 8414 or OpenID discovery. `challenge` is empty if the server has asked for no token.
Result<Provider> discover(const Web& web, const std::optional<Challenge>& challenge);

// Where the metadata may be, in the order in which to look.
std::vector<net::Url> resource_metadata_urls(const net::Url& server);
std::vector<net::Url> issuer_metadata_urls(const net::Url& issuer);

// Refuses a document that names another issuer, or any endpoint that the site may not lead to.
Result<Provider> read_issuer_metadata(const Site& site, const std::string& issuer, const Json& metadata);

}  // namespace bulkhead::auth
