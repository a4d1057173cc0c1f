#pragma once

#include <cstdint>
#include <optional>

#include "lib/base/text.h"
#include "model/events/event.h"
#include "model/flow/flow_policy.h"
#include "model/messages/inquiry.h"
#include "model/policy/policy.h"
#include "model/policy/policy_words.h"
#include "model/protection/protection.h"

namespace bulkhead {

// All of the policy that a gate applies, as it stood at one moment. Session::replace_policy overwrites the
// session's copy between two inputs, so nothing may keep a pointer or a view into it from one to the next.
struct PolicySnapshot {
  policy::Entry entry;      // With the grants that the user has given for a call or for the session.
  Strings granted_folders;  // Resolved, and also as written where that differs.
  plan::Protection protection;
  bool holds_writes = false;  // A write to a protected file is held for the user, rather than refused.
  Answering answering = Answering::client;
  flow::FlowPolicy flow;
  Strings secrets;  // The values and placeholders that the server is given, which must stay out of the lock.
  std::string policy_for_fix;    // The file that suggested commands must name. Empty for the default one.
  std::string account_page;      // Where a user of `serve` signs in, if the entry takes their own login.
  std::optional<Event> trouble;  // Why this is not what the policy file says.
  // Grows with each change that only a new sandbox can take up.
  uint64_t sandbox_revision = 0;
  uint64_t least_revision = 0;  // A sandbox of an earlier one has access that was taken away.
};

}  // namespace bulkhead
