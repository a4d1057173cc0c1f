#pragma once

#include <string>

#include "host/oauth/oauth_http.h"
#include "host/oauth/stored_login.h"

namespace bulkhead::auth {

struct LoginOptions {
  Strings more_scopes;
  bool use_browser = true;
  bool use_device = false;
};

// Talks to the user on stdin and stderr. The stored login is replaced only once the new one is complete.
Result<> log_in(const OAuthHttp& http, const store::File& file, const LoginOptions& options,
                const Environment& environment);

// Why log_in() is bound to fail, and what would help, as far as published metadata tells. Empty if it may
// work.
std::string obstacle_to_login(const OAuthHttp& http, const Challenge& challenge);

// Forgets the tokens, and has them revoked where the server can. False if there were none.
Result<bool> log_out(const OAuthHttp& http, const store::File& file);

}  // namespace bulkhead::auth
