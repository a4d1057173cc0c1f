#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>

#include "host/monitor/live_policy.h"
#include "lib/base/event_loop.h"
#include "model/messages/monitor_messages.h"

namespace bulkhead::monitor {

// The started copies of one server. One of them lasts, and decides the exit code; it can be replaced once it
// has ended. Only a `fresh` entry has others beside it.
class Workers {
 public:
  using Started = messages::Worker;

  struct Handlers {
    std::function<void(int64_t number, const std::string& how)> on_end;
    CallObserver::Handlers observed;
  };

  Workers(EventLoop& loop, LivePolicy& policy, Handlers handlers)
      : loop_(loop), policy_(policy), handlers_(std::move(handlers)) {}

  Result<Started> start(const std::string& tool);
  void stop(int64_t number, int signal);  // SIGKILL follows any other signal.

  // Stops all, and starts no other.
  void end_all(int signal);

  // Has each file broker hand over all that it has.
  void catch_up() const;
  // Kills all, and waits for what their file brokers still have.
  void finish();

  // Stops those that were started before this revision of the sandbox.
  void revoke_before(uint64_t sandbox_revision);

  // Has each egress follow the policy in force.
  void update_networks();
  void refuse_held(const Need& need);

  // The ports that they listen on, each in its own network.
  std::set<uint16_t> listening_ports() const;

  // How the lasting one ended, or why the first never started. Empty while it runs.
  const std::optional<Result<ExitStatus>>& outcome() const { return outcome_; }
  bool empty() const { return workers_.empty(); }

 private:
  struct Worker {
    Running running;
    uint64_t sandbox_revision = 0;
    bool revoked = false;
    Watch ended;
    Timer grace;
  };

  Result<Started> launch(const std::string& tool);
  void take_end(int64_t number);

  EventLoop& loop_;
  LivePolicy& policy_;
  Handlers handlers_;
  std::map<int64_t, Worker> workers_;
  int64_t started_ = 0;
  int64_t lasting_ = 0;
  bool ending_ = false;
  std::optional<Result<ExitStatus>> outcome_;
};

}  // namespace bulkhead::monitor
