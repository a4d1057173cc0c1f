#pragma once

#include <string>

#include "confined/gate/pinned_form.h"
#include "confined/journal/writer.h"
#include "host/plan/protection.h"
#include "host/sessions/seat.h"
#include "lib/ipc/channel.h"
#include "model/policy/policy.h"

// The process that reads hostile bytes. It must be confined before either of these is called.
namespace bulkhead::gate {

// What the gate knows, all of it settled by the monitor beforehand.
struct Briefing {
  policy::Entry entry;
  std::string user;  // Under `serve`; otherwise empty.
  Strings granted_folders;
  plan::Protection protection;
  flow::Seat seat;
  PrivateTexts private_texts;
};

struct Connections {
  Fd client_input;
  Fd client_output;
  ipc::Channel requests;
  ipc::Channel news;
};

// Serves the client until it or the server has gone.
Result<> run_gate(const Briefing& briefing, Connections connections, journal::Writer journal);

// Tells the client why there is no server.
Result<> run_stand_in(Fd client_input, Fd client_output, const std::string& reason);

}  // namespace bulkhead::gate
