#pragma once

#include <string>

#include "lib/base/environment.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::policy {

// The caller's policy. The default file may be absent, which is an empty policy; one named by --policy may
// not.
Result<Policy> load(const Caller& caller);
Result<Policy> load(const std::string& path);

// An empty policy. Like the two above, it has the administrator's as `managed`, and that one's [journal].
Policy only_managed();

}  // namespace bulkhead::policy
