#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "host/oauth/discovery.h"
#include "lib/http/listener.h"

// The authorization server's answer, which the user's browser carries back.
namespace bulkhead::auth {

inline constexpr std::string_view kRedirectPath = "/callback";

// The authorization code in a redirect's query. Empty if the query does not answer this login; an error if it
// does, but comes from the wrong issuer or says no.
Result<std::optional<std::string>> read_redirect(std::string_view query, std::string_view state,
                                                 const Provider& provider);

// Waits for the browser at `listener`, or for the user to paste its address into `input`.
Result<std::string> await_code(http::Listener listener, int input, std::string_view state,
                               const Provider& provider);

// Starts $BROWSER, or xdg-open where there is a desktop. False if there is neither.
bool open_browser(const std::string& url, const Environment& environment);

}  // namespace bulkhead::auth
