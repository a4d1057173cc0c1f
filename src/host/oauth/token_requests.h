#pragma once

#include <expected>
#include <optional>
#include <string>
#include <utility>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"

// Requests to an authorization server's token, device and revocation endpoints.
namespace bulkhead::auth {

// Fails if the entry may have no login. Otherwise gives what the server asks of a client with no token, or
// else what it last refused `previous` with.
Result<std::optional<Challenge>> challenge_for_login(const OAuthHttp& http, const Login& previous);

// So that a later login finds the same metadata, even at a server that then asks for no token.
void remember_metadata_url(Login& login, const std::optional<Challenge>& challenge);

// Posts the form with the client's credentials. What the reply's error quotes of them is concealed.
Result<FetchReply> post_as_client(const OAuthHttp& http, const Login& login, const std::string& endpoint,
                                  net::Parameters form, DocumentKind wanted);

// The parameters that say what a login is for: its resource and scopes, and oauth.parameters.
net::Parameters requested_access(const RemoteServer& server, const Login& login);

// The policy's scopes if it has any. Otherwise those that the server asks for, with those held so far. Fails
// if that would let the server choose which API the token is for.
Result<Strings> choose_scopes(const RemoteServer& server, const Provider& provider,
                              const std::optional<Challenge>& challenge, const Login& previous);

// choose_scopes() and `more`, with offline_access where that brings a refresh token.
Result<Strings> scopes_for_user(const RemoteServer& server, const Provider& provider,
                                const std::optional<Challenge>& challenge, const Login& previous,
                                const Strings& more);

struct TokenError : Error {
  // Implicit, so that TRY and fail() work in request_tokens.
  TokenError(Error error, bool rejected = false)  // NOLINT(google-explicit-constructor)
      : Error(std::move(error)), grant_rejected(rejected) {}

  bool grant_rejected;        // The server turned the grant itself down, so sending it again is of no use.
  std::string oauth_error;    // The reply's `error`.
  bool is_outage = false;     // There was no reply, or one that says to come back later.
  int64_t retry_seconds = 0;  // From Retry-After.
};

// Sends the grant and puts the tokens in `login`.
std::expected<void, TokenError> request_tokens(const OAuthHttp& http, Login& login, net::Parameters grant);

Result<Login> log_in_as_client(const OAuthHttp& http, const std::optional<Challenge>& challenge,
                               const Login& previous, const Strings& more_scopes);

Result<> revoke_tokens(const OAuthHttp& http, const Login& login);

}  // namespace bulkhead::auth
