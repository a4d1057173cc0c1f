#pragma once

#include <string>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

namespace bulkhead::cli {

// Compares entries with the lock as a launch would, so that an edit waits for approval before any client has
// met it. It starts nothing, and leaves alone what was never pinned and need not be.
// Returns why it could not, for each entry where that is so. An empty `name` means all.
Result<Strings> check_launches(const policy::Policy& policy, const Caller& caller,
                               const std::string& name = {}, const std::string& workspace = {});

}  // namespace bulkhead::cli
