#pragma once

#include "host/oauth/oauth_http.h"
#include "lib/ipc/channel.h"
#include "lib/store/stored.h"
#include "model/remote/keeper_messages.h"

// The keeper holds an entry's stored login. The confined bridge asks it for access tokens, and never sees
// the refresh token or the client's secret.
namespace bulkhead::auth {

// Renews the token where it must, holding the file's lock, so that of many keepers only one spends a refresh
// token and the others use what it got.
Result<remote::Access> obtain_access(const OAuthHttp& http, const store::File& file,
                                     const remote::TokenQuestion& question);

// Answers until the bridge has gone or sends something malformed (EBADMSG), and returns that error.
Result<> answer_token_questions(const ipc::Channel& bridge, const OAuthHttp& http, const store::File& file);

}  // namespace bulkhead::auth
