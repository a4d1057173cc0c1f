#pragma once

#include <optional>
#include <string>

#include "lib/base/environment.h"
#include "model/events/event.h"
#include "model/flow/membership.h"
#include "model/messages/inquiry.h"

// The managed policy, for the tools of a client that bulkhead has not started.
namespace bulkhead::hook {

// The agent's entry with the paths, flows and tool modes that are imposed on it.
policy::Entry under_managed_policy(const policy::Entry& agent, const policy::Policy& policy,
                                   const Caller& caller);

struct ManagedRuling {
  std::optional<Event> refusal;
  std::optional<Inquiry> question;
};

// About a call of one of the client's own tools. `sends` says that it may send something off the machine.
Result<ManagedRuling> judge_managed(const policy::Entry& agent, const policy::Policy& policy,
                                    const flow::Membership& membership, const std::string& tool, bool sends);

// A client can put only one question. No earlier yes to either of the two answers this one.
Inquiry with_managed_question(Inquiry own, const Inquiry& required);

}  // namespace bulkhead::hook
