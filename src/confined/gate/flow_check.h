#pragma once

#include <memory>

#include "confined/flow/tracker.h"
#include "confined/gate/check.h"
#include "confined/gate/local_browsing.h"

namespace bulkhead::gate {

// For the client's messages: the content and sequence rules, denied flows, and credentials.
std::unique_ptr<Check> make_flow_check(flow::Tracker& tracker, LocalBrowsing& browsing);

// For the client's messages: the managed policy's flows. It borrows `membership.file`.
std::unique_ptr<Check> make_managed_flow_check(const flow::Membership& membership);

// For the server's messages: records, for all the gates of the session, which text the model has had from
// this server, and which tool names it offers.
std::unique_ptr<Check> make_provenance_check(flow::Tracker& tracker);

// The tool that a message calls or answers for, if any.
flow::Tool tool_of(const CheckInput& input);

}  // namespace bulkhead::gate
