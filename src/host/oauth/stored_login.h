#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/base/environment.h"
#include "lib/store/stored.h"
#include "model/oauth/oauth_records.h"
#include "model/policy/policy.h"

namespace bulkhead::auth {

// All that is kept of one entry's login. The issuer, the client and the tokens only ever change together.
struct Login {
  std::string issuer;
  std::string resource;
  std::string token_endpoint;
  std::string revocation_endpoint;
  ClientIdentity client;

  Strings scopes;  // As asked for.
  std::string access_token;
  std::string refresh_token;
  int64_t renew_at = 0;    // Unix milliseconds; zero if the token has no stated end.
  int64_t expires_at = 0;  // Likewise.

  std::optional<Challenge> wanted;  // What the server last refused a request with, for the next login.

  // Stays the same through refreshes. write_login() makes it up when it first stores a token.
  std::string sign_in;
};

// Named after the entry and bound to its URL and client, so that an edited entry never finds the old tokens.
// Each has a folder, and so a lock, of its own.
// A user of `serve` gets their own where the entry has any credential of theirs.
store::File login_file(const Caller& caller, const policy::Entry& entry);
store::File login_file(const Folders& folders, const policy::Entry& entry);  // The operator's.

Login login_from_json(const JsonObject& stored);
void write_login(const Login& login, JsonObject& stored);

// For the login of a user of `serve`: from now on, write_login() stores Login::sign_in too.
Result<> keep_sign_in_id(JsonObject& stored);

}  // namespace bulkhead::auth
