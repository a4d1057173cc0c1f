#pragma once

#include <string>

#include "lib/ipc/channel.h"
#include "model/flow/membership.h"
#include "model/journal/handout.h"
#include "model/messages/policy_snapshot.h"
#include "model/policy/policy.h"

// The process that reads and checks every message. It must be confined before a run_ function is called.
namespace bulkhead::gate {

// What the gate knows beside the policy, all of it settled by the monitor beforehand.
struct Briefing {
  std::string user;  // Under `serve`; otherwise empty.
  std::string home;
  std::string session;  // The id of the client's session.
  flow::Membership membership;
};

struct Connections {
  Fd client_input;
  Fd client_output;
  ipc::Channel requests;
  ipc::Channel news;
  Fd board;  // A broker::CallBoard.
};

// For the monitor, before it starts a gate: a usage error if the entry waives a rule that no check has.
Result<> check_entry_for_gate(const policy::Entry& entry);

// Serves the client until it has gone, or the server cannot be kept running.
Result<> run_gate(const Briefing& briefing, PolicySnapshot policy, Connections connections,
                  journal::Handout journal);

// Tells the client why there is no server.
Result<> run_error_responder(Fd client_input, Fd client_output, const std::string& reason);

}  // namespace bulkhead::gate
