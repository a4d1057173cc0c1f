#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "host/oauth/discovery.h"
#include "host/oauth/stored_login.h"

// The device grant (RFC 8628): the user types a short code into a browser on any machine.
namespace bulkhead::auth {

struct DeviceAuthorization {
  Login login;  // With no tokens yet.
  std::string device_code;
  std::string verifier;  // Empty unless the provider wants PKCE.
  std::chrono::seconds lifetime{};
  std::chrono::seconds interval{};

  // These three are safe to show.
  std::string user_code;
  std::string page;
  std::string page_with_code;  // Empty if the provider has none.
};

Result<> check_device_flow_is_offered(const Provider& provider);

Result<DeviceAuthorization> begin_device_authorization(const OAuthHttp& http, const Login& previous,
                                                       const Strings& more_scopes);

// Polls until the user has agreed or refused, or the code has expired. `wait` lets the time between polls
// pass.
Result<Login> await_device_tokens(const OAuthHttp& http, const DeviceAuthorization& device,
                                  const std::function<void(std::chrono::seconds)>& wait);

}  // namespace bulkhead::auth
