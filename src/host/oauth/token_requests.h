#pragma once

#include <optional>
#include <string>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"

// Requests to an authorization server's registration, token and revocation endpoints.
namespace bulkhead::auth {

// A login with no tokens yet: for the policy's client, or else for one that is registered now.
// `previous` keeps the policy's client with the issuer that it was first used at.
Result<Login> begin_login(const Web& web, const Provider& provider, const Login& previous, Strings scopes,
                          const std::string& redirect_uri);

// The policy's scopes if it has any. Otherwise those that the server asks for, with those held so far.
Strings choose_scopes(const Site& site, const Provider& provider, const std::optional<Challenge>& challenge,
                      const Login& previous);

// Sends the grant and puts the tokens in `login`. The error's code is EKEYREJECTED if the server turned the
// grant down, so that trying again is of no use.
Result<> request_tokens(const Web& web, Login& login, net::Parameters grant);

Result<Login> log_in_as_client(const Web& web, const std::optional<Challenge>& challenge,
                               const Login& previous, const Strings& more_scopes);

Result<> revoke_tokens(const Web& web, const Login& login);

}  // namespace bulkhead::auth
