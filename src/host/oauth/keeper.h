#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/oauth/stored_login.h"
#include "host/oauth/web.h"
#include "lib/ipc/channel.h"

// The keeper holds an entry's stored login. The confined bridge asks it for access tokens, and never sees
// the refresh token or the client's secret.
namespace bulkhead::auth {

struct TokenQuestion {
  std::string refused;                 // The token that the server turned down, if any.
  std::optional<Challenge> challenge;  // What the server said then.
};

struct Access {
  std::string token;     // Empty if only `bulkhead login` can get one.
  int64_t renew_at = 0;  // When to ask again, in Unix milliseconds. Zero is never.
};

// Renews the token where it must, holding the file's lock, so that of many gates only one spends a refresh
// token and the others use what it got.
Result<Access> obtain_access(const Web& web, const store::File& file, const TokenQuestion& question);

// Answers until the other end closes.
void answer_token_questions(const ipc::Channel& channel, const Web& web, const store::File& file);

Result<Access> ask_keeper(const ipc::Channel& channel, const TokenQuestion& question);

}  // namespace bulkhead::auth
