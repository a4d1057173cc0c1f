#pragma once

#include <functional>
#include <string_view>

#include "host/oauth/oauth_http.h"
#include "lib/base/environment.h"
#include "model/accounts/account_view.h"
#include "model/policy/policy.h"

// What the account helper and the operator's commands do with the credentials of caller.served_user. All but
// as_user() read them, and so are only for a process that forks no gate.
namespace bulkhead::accounts {

// The caller, acting for the user whom auth.issuer calls `subject`.
Result<Caller> as_user(Caller caller, const policy::Policy& policy, std::string_view subject);

Result<AccountView> view_of(const policy::Entry& entry, const Caller& caller);

// Calls `use` with the means to make the requests of an entry's login. The entry must have been admitted, or
// be bulkhead's own. No error holds a secret of the entry.
Result<> with_oauth(const policy::Entry& entry, const Caller& caller, const auth::Spawner& spawner,
                    const std::function<Result<>(const auth::OAuthHttp&)>& use);

// A `url` entry that the lock admits, with its variables filled in. An edited entry could send its secrets
// elsewhere, or run a `command:` helper.
Result<policy::Entry> admitted_remote(const policy::Policy& policy, policy::Entry entry,
                                      const Caller& caller);

// Removes all that is stored for the entry, and has a login revoked where the server can.
Result<> disconnect(const policy::Policy& policy, const policy::Entry& entry, const Caller& caller,
                    const auth::Spawner& spawner);

}  // namespace bulkhead::accounts
