#pragma once

#include <expected>
#include <optional>
#include <string>
#include <utility>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"

// Requests to an authorization server's registration, token and revocation endpoints.
namespace bulkhead::auth {

// A login with no tokens yet: for the policy's client, or else for one that is registered now.
// `previous` keeps the policy's client with the issuer that it was first used at.
Result<Login> begin_login(const OAuthHttp& http, const Provider& provider, const Login& previous,
                          Strings scopes, const std::string& redirect_uri);

// The policy's scopes if it has any. Otherwise those that the server asks for, with those held so far.
Strings choose_scopes(const RemoteServer& server, const Provider& provider,
                      const std::optional<Challenge>& challenge, const Login& previous);

struct TokenError : Error {
  // Implicit, so that TRY and fail() work in request_tokens.
  TokenError(Error error, bool rejected = false)  // NOLINT(google-explicit-constructor)
      : Error(std::move(error)), grant_rejected(rejected) {}

  bool grant_rejected;  // The server turned the grant itself down, so sending it again is of no use.
};

// Sends the grant and puts the tokens in `login`.
std::expected<void, TokenError> request_tokens(const OAuthHttp& http, Login& login, net::Parameters grant);

Result<Login> log_in_as_client(const OAuthHttp& http, const std::optional<Challenge>& challenge,
                               const Login& previous, const Strings& more_scopes);

Result<> revoke_tokens(const OAuthHttp& http, const Login& login);

}  // namespace bulkhead::auth
