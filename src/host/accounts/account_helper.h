#pragma once

#include "lib/base/environment.h"
#include "lib/base/text.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::accounts {

// Answers one AccountRequest of the front (model/accounts/account_messages.h). It needs a process of its own,
// which must end afterwards, since a user's credentials are then in its memory.
Result<> run_account_helper(int input, int output, const policy::ServeSettings& settings,
                            const Strings& served, Caller caller);

}  // namespace bulkhead::accounts
