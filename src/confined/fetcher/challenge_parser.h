#pragma once

#include <string_view>

#include "lib/http/head.h"
#include "model/oauth/oauth_records.h"

namespace bulkhead::auth {

// Reads the Bearer challenge among any others. What cannot be read is left empty, and what is too long is
// cut, so the result is always within its bounds.
Challenge parse_challenge(std::string_view header);

// The same, over all of a response's WWW-Authenticate fields.
Challenge challenge_in(const http::Headers& headers);

}  // namespace bulkhead::auth
