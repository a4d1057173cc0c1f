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
// The caller that it is given acts for that user.
using GateRunner = std::function<Result<int>(const messages::StartGate&, const Caller&)>;

// The processes that the supervisor starts at the front's request. The front may have been taken over, so it
// gets only served names, and only a limited number.
class GateProcesses {
 public:
  static constexpr size_t kMostHelpers = 64;

  // `origin` is where users reach this server.
  GateProcesses(EventLoop& loop, const Setup& setup, Caller caller, std::string origin, GateRunner run_gate);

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
    Timer deadline;  // For a helper.
  };

  Result<> start(const messages::StartGate& request);
  Result<> start(messages::StartAccountHelper& request);

  EventLoop& loop_;
  const Setup& setup_;
  Caller caller_;
  GateRunner run_gate_;
  std::map<pid_t, Running> running_;
  std::map<pid_t, Running> helpers_;
  bool finishing_ = false;
};

// For a forked child: prints an error, and gives the code to exit with.
int exit_code_of(const Result<int>& outcome);

}  // namespace bulkhead::serve
