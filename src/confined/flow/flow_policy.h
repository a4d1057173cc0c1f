#pragma once

#include <optional>
#include <vector>

#include "model/flow/participant.h"

namespace bulkhead::flow {

// What the policy means for one server's data flows, beside its entry. Participant explains each member.
struct FlowPolicy {
  std::optional<profiles::Profile> profile;
  std::vector<policy::Flow> flows;
  std::vector<PathGrant> grants;
  std::vector<SharedPath> shared;
  Labels also = 0;
};

inline FlowPolicy flow_policy_of(const Participant& participant) {
  return {participant.profile, participant.flows, participant.grants, participant.shared, participant.also};
}

}  // namespace bulkhead::flow
