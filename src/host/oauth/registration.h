#pragma once

#include <string>
#include <string_view>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"

// Which client a login uses.
namespace bulkhead::auth {

// Fails, with what the user can do, if the policy has no client and the provider registers none.
Result<> check_client_is_possible(const OAuthHttp& http, const Provider& provider);

// A login with no tokens yet: for the policy's client, or else for one that is registered now (RFC 7591).
// `previous` keeps the policy's client with the issuer that it was first used at. With no `redirect_uri`, a
// new client is registered for the device grant.
Result<Login> begin_login(const OAuthHttp& http, const Provider& provider, const Login& previous,
                          Strings scopes, const std::string& redirect_uri);

inline constexpr std::string_view kDeviceGrant = "urn:ietf:params:oauth:grant-type:device_code";

}  // namespace bulkhead::auth
