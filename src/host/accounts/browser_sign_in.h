#pragma once

#include <string>

#include "host/oauth/spawner.h"
#include "lib/base/environment.h"
#include "model/accounts/account_messages.h"
#include "model/policy/policy.h"

namespace bulkhead::accounts {

// Gets a browser a token for /mcp/SERVER from auth.issuer, by the code flow, as any client of `serve` does.
// Anyone may cause this, so all that it stores is its own registration, of which each server has one.
struct BrowserSignIn {
  const policy::AccountSettings& settings;
  const std::string& issuer;
  const std::string& server;
  const Caller& caller;
  const auth::Spawner& spawner;

  Result<SignInStarted> begin(const BeginSignIn& request) const;
  Result<SignedIn> finish(const FinishSignIn& request) const;
};

}  // namespace bulkhead::accounts
