#pragma once

#include <string>
#include <string_view>

#include "model/events/event.h"
#include "model/policy/policy.h"

namespace bulkhead::flow {

// What has no tool, such as the server's instructions, is waived by `tools."*"`.
bool is_waived(const policy::Entry& entry, std::string_view tool, const Rule& rule);

// The line of policy that would waive the rule.
Fix waiver_advice(const policy::Entry& entry, std::string_view tool, const Rule& rule);

// A usage error if the entry waives a rule that does not exist.
Result<> check_waivers(const policy::Entry& entry);

}  // namespace bulkhead::flow
