#pragma once

#include <functional>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

namespace bulkhead::accounts {

// Whether caller.served_user has yet to supply a credential for the entry. No secret enters this process.
bool lacks_credentials(const policy::Entry& entry, const Caller& caller);

// Gives the client on these (borrowed) pipes a confined stand-in for the entry. Once the user has supplied
// all that it needs, calls `serve` with pipes behind the stand-in, so that the client's session goes on.
Result<int> serve_once_supplied(policy::Entry entry, const Caller& caller, int input, int output,
                                const std::function<Result<int>(int input, int output)>& serve);

}  // namespace bulkhead::accounts
