#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "model/events/event.h"
#include "model/flow/membership.h"
#include "model/flow/state.h"
#include "model/policy/policy.h"

namespace bulkhead::agent {

// The agent's place in the flow state that it shares with its servers' gates. Nothing sees what its shell
// reads, so it counts as holding private data from the start.
class AgentFlow {
 public:
  struct Ruling {
    std::optional<Event> refusal;
    std::string warning;  // Why the user must be asked. Empty if not.
    RuleId rule = RuleId::flow_sequence;
  };

  static Result<AgentFlow> join(const Caller& caller, const std::string& session, const std::string& name);

  // The sequence rule, for data that the agent would send there.
  Ruling judge(const std::string& destination, const std::vector<policy::Flow>& flows,
               const policy::Imposed& imposed) const;

  // The agent is about to read what a stranger may have written.
  void note_contact(const std::string& host);

 private:
  AgentFlow(flow::Membership membership, flow::State state, std::string name)
      : membership_(std::move(membership)), state_(std::move(state)), name_(std::move(name)) {}

  flow::Member& self() const { return state_.header().members[membership_.member]; }

  flow::Membership membership_;
  flow::State state_;
  std::string name_;
  std::set<std::string> contacts_;
};

}  // namespace bulkhead::agent
