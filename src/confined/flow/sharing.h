#pragma once

#include <vector>

#include "model/flow/participant.h"
#include "model/flow/state.h"

// Paths shared with servers that the policy does not know, found by comparing fingerprints.
namespace bulkhead::flow {

inline constexpr size_t kFactTables = 2;

// Publishes the server's labels and paths to the session.
void announce(const State& state, const Participant& participant);

// The participant's shared paths, and those that it shares with other members of the session.
std::vector<SharedPath> shared_in_session(const State& state, const Participant& participant);

}  // namespace bulkhead::flow
