#pragma once

#include <string>

#include "host/oauth/code_flow.h"
#include "host/oauth/spawner.h"
#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "model/oauth/oauth_records.h"

// Sends the user's browser to the authorization server, and judges the answer that it brings back.
namespace bulkhead::auth {

struct RedirectPort {
  std::string uri;
  Fd listener;
  Fd reserved;  // The same port of ::1, where `uri` names localhost.
};

Result<RedirectPort> open_redirect_port(const RemoteServer& server);

// Waits for a response that passes check_response(): from the browser at `listener`, or pasted by the user
// into `input`. Confined processes parse both.
Result<AuthorizationResponse> await_response(const Spawner& spawner, Fd listener, int input,
                                             const PendingLogin& pending);

// Starts $BROWSER, or xdg-open where there is a desktop. False if there is neither.
bool open_browser(const std::string& url, const Environment& users);

}  // namespace bulkhead::auth
