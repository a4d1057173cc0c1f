#pragma once

#include "confined/flow/flow_policy.h"
#include "lib/base/text.h"
#include "model/policy/policy.h"
#include "model/protection/protection.h"

namespace bulkhead::gate {

// All of the policy that a session applies, as it stood at one moment. Session::replace_policy overwrites the
// session's copy between two inputs, so nothing may keep a pointer or a view into it from one to the next.
struct PolicySnapshot {
  policy::Entry entry;
  Strings granted_folders;  // Resolved, and also as written where that differs.
  plan::Protection protection;
  flow::FlowPolicy flow;
};

}  // namespace bulkhead::gate
