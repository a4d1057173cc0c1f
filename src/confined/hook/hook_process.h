#pragma once

#include <functional>
#include <map>
#include <string>

#include "lib/base/result.h"
#include "model/flow/flow_policy.h"
#include "model/flow/membership.h"
#include "model/hook/hook_clients.h"
#include "model/hook/hook_report.h"

// The short-lived confined process that reads a hook's input. A model chose the call, and a stranger may have
// written the result.
namespace bulkhead::hook {

inline constexpr size_t kLargestEvent = size_t{64} << 20;

struct Briefing {
  Client client = Client::claude;
  policy::Entry entry;
  flow::FlowPolicy flow;
  std::map<std::string, std::string, std::less<>> variables;  // Those that may be part of a path.
  std::string working_folder;
  std::string own_name;       // Of bulkhead's program.
  bool wants_values = false;  // Of the arguments, redacted.
};

// Judges the event, and tells the session what it brought.
Result<Report> examine_event(std::string input, const Briefing& briefing, const flow::Membership& membership);

}  // namespace bulkhead::hook
