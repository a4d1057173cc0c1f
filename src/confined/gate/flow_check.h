#pragma once

#include <memory>

#include "confined/flow/tracker.h"
#include "confined/gate/check.h"

namespace bulkhead::gate {

// For the client's messages: the content and sequence rules, denied flows, and credentials.
std::unique_ptr<Check> make_flow_check(flow::Tracker& tracker);

// For the server's messages: tells the session what the model has taken in, and which tool names are on
// offer.
std::unique_ptr<Check> make_intake_check(flow::Tracker& tracker);

// The tool that a passage calls or answers for, if any.
flow::Tool tool_of(const Passage& passage);

}  // namespace bulkhead::gate
