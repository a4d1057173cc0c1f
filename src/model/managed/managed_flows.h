#pragma once

#include <optional>
#include <string>

#include "model/events/event.h"
#include "model/flow/state.h"
#include "model/policy/policy.h"

// The managed policy's flows. They go by what each server is and by whether the session has read from it, and
// by no label, since a user's policy can state any.
namespace bulkhead::managed {

// Tells the session's other gates which flows start at this member, since they know only its name.
void announce_sources(const flow::State& state, size_t member, const policy::Imposed& imposed);

struct FlowRuling {
  std::optional<Event> refusal;
  Strings sources;  // If there is no refusal: the servers about which the user must be asked.
  std::string question;
};

// About something that is to be sent to this member.
FlowRuling judge_flows(const flow::State& state, size_t member, const policy::Imposed& imposed);

}  // namespace bulkhead::managed
