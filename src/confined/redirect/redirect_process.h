#pragma once

#include <string_view>

#include "lib/base/fd.h"
#include "lib/ipc/channel.h"
#include "model/oauth/oauth_records.h"

// Reads the authorization server's answer to a login, which the user's browser carries back.
namespace bulkhead::auth {

// The body of a Role::console process. For each request to `path` it sends `login` an
// AuthorizationResponse, and shows the browser the page for the RedirectVerdict that comes back
// (model/oauth/fetch_messages.h). It ends after any verdict but not_this_login. Returns the exit code.
int run_redirect_listener(Fd listener, std::string_view path, const ipc::Channel& login);

// For a Role::parser process: an address that the user pasted, or only its query.
AuthorizationResponse parse_pasted_address(std::string_view line);

}  // namespace bulkhead::auth
