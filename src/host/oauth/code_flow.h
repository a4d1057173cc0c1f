#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"
#include "lib/json/json.h"

// The authorization-code grant, in two steps. Neither uses a terminal or a listener, and they may run in
// different processes.
namespace bulkhead::auth {

// What the second step needs of the first. It holds the PKCE verifier and perhaps a client's secret, so keep
// it as a login is kept, and use it once.
struct PendingLogin {
  Login login;  // With no tokens yet.
  std::string redirect_uri;
  std::string state;
  std::string verifier;
  bool sends_issuer = false;  // RFC 9207
  int64_t expires_at = 0;     // Unix milliseconds.
};

JsonObject pending_to_json(const PendingLogin& pending);
PendingLogin pending_from_json(const JsonObject& stored);

struct Authorization {
  std::string url;  // For the user's browser.
  PendingLogin pending;
};

// Finds the authorization server, and registers a client for `redirect_uri` if the policy has none.
// `previous` is the stored login, or an empty one.
Result<Authorization> begin_authorization(const OAuthHttp& http, const Login& previous,
                                          const std::string& redirect_uri, const Strings& more_scopes = {});

// The same, with no request, for a provider and a client that are already known. `login` is from
// begin_login().
Result<Authorization> authorization_for(const RemoteServer& server, const Provider& provider, Login login,
                                        const std::string& redirect_uri);

// Checks the age of the attempt and the response's state and issuer, and redeems the code. The caller stores
// the login.
Result<Login> finish_authorization(const OAuthHttp& http, const PendingLogin& pending,
                                   const AuthorizationResponse& response);

// The authorization code. Empty if the response does not answer this attempt; an error if it does, but comes
// from the wrong issuer or says no.
Result<std::optional<std::string>> check_response(const AuthorizationResponse& response,
                                                  const PendingLogin& pending);

// Fails if the provider signs in no users, or might not check PKCE.
Result<> check_code_flow_is_offered(const RemoteServer& server, const Provider& provider);

}  // namespace bulkhead::auth
