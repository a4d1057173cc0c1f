#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <string>

#include "host/serve/serve_setup.h"
#include "lib/base/event_loop.h"
#include "lib/base/process.h"
#include "lib/ipc/channel.h"
#include "model/messages/serve_messages.h"

namespace bulkhead::serve {

// Runs one entry for one user, until the request's `input` ends. It has a process of its own.
using GateRunner = std::function<Result<int>(const messages::StartGate&)>;

// The processes that the supervisor starts at the front's request. The front may have been taken over, so it
// gets only served names, and only a limited number.
class GateProcesses {
 public:
  GateProcesses(EventLoop& loop, const Setup& setup, GateRunner run_gate)
      : loop_(loop), setup_(setup), run_gate_(std::move(run_gate)) {}

  // Reads one request and acts on it. After an error the front must be ended, unless that is EPIPE, which
  // says that it has gone. A gate that merely cannot start is no error: its pipes close.
  Result<> take_request(ipc::Channel& front);

  size_t count() const { return running_.size(); }

  // Call it once the front has gone: the gates' input has then closed, so they are already ending.
  void wait_for_all();

 private:
  struct Running {
    Process process;
    Watch ended;
  };

  Result<> start(const messages::StartGate& request);

  EventLoop& loop_;
  const Setup& setup_;
  GateRunner run_gate_;
  std::map<pid_t, Running> running_;
  bool finishing_ = false;
};

// For a forked child: prints an error, and gives the code to exit with.
int exit_code_of(const Result<int>& outcome);

}  // namespace bulkhead::serve
