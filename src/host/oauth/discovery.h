#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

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
  std::optional<net::Url> device_endpoint;
  ClientMethods client_methods;
  Pkce pkce = Pkce::not_stated;
  bool sends_issuer = false;  // RFC 9207
  bool takes_metadata_documents = false;
  bool offers_offline_access = false;
  bool is_guessed = false;  // Nothing was published, so these are the default endpoints of 2025-03-26.
};

// The code of an error that trying again will not cure: the entry or the provider has to change.
inline constexpr int kCannotSignIn = ENOTSUP;

template <typename... Args>
Failure cannot_sign_in(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::format(format, std::forward<Args>(args)...), kCannotSignIn});
}

// RFC 9728, then RFC 8414 or OpenID discovery. `challenge` is empty if the server has asked for no token.
Result<Provider> discover(const OAuthHttp& http, const std::optional<Challenge>& challenge);

// The same for an issuer that is already known. The MCP server is not asked, so `resource` is left empty.
Result<Provider> discover_issuer(const OAuthHttp& http, const std::string& issuer);

// For metadata that was found at the issuer's own address.
Result<Provider> check_issuer_metadata(const RemoteServer& server, const std::string& issuer,
                                       IssuerMetadata metadata);

bool is_same_issuer(std::string_view left, std::string_view right);

}  // namespace bulkhead::auth
