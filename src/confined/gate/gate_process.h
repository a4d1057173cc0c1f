#pragma once

#include <string>

#include "lib/ipc/channel.h"
#include "model/flow/participant.h"
#include "model/journal/handout.h"
#include "model/policy/policy.h"
#include "model/protection/protection.h"

// The process that reads and checks every message. It must be confined before a run_ function is called.
namespace bulkhead::gate {

// What must stay out of the lock, which people commit and share.
struct PrivateTexts {
  std::string home;
  Strings secrets;  // The values and placeholders that the server was given.
};

// What the gate knows, all of it settled by the monitor beforehand.
struct Briefing {
  policy::Entry entry;
  std::string user;  // Under `serve`; otherwise empty.
  Strings granted_folders;
  plan::Protection protection;
  flow::Participant participant;
  PrivateTexts private_texts;
};

struct Connections {
  Fd client_input;
  Fd client_output;
  ipc::Channel requests;
  ipc::Channel news;
};

// For the monitor, before it starts a gate: a usage error if the entry waives a rule that no check has.
Result<> check_entry_for_gate(const policy::Entry& entry);

// Serves the client until it or the server has gone.
Result<> run_gate(const Briefing& briefing, Connections connections, journal::Handout journal);

// Tells the client why there is no server.
Result<> run_error_responder(Fd client_input, Fd client_output, const std::string& reason);

}  // namespace bulkhead::gate
