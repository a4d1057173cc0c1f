#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "host/monitor/broker_link.h"
#include "host/monitor/sandbox_network.h"
#include "host/needs/recorder.h"
#include "lib/sandbox/observer.h"
#include "model/broker/file_report.h"

namespace bulkhead::monitor {

// Takes what one sandbox tries: from its file broker, or else as system calls that block whenever the event
// loop is not running. It decides nothing: each goes on to meet the sandbox's restrictions. Destroy it before
// that sandbox.
class CallObserver {
 public:
  struct Handlers {
    // Before the call goes on.
    std::function<void(const sandbox::Attempt&, const std::shared_ptr<const sandbox::Plan>&)> on_attempt;
    // A connection to a port of localhost waits for this grant.
    std::function<void(const Need&)> on_held;
    // What the sandbox's file broker refused, held and recorded. `ids` has one for each of `report.sealed`.
    std::function<void(const broker::FileReport& report, const Strings& ids)> on_files;
  };

  // `broker` is null if the sandbox has an observer in its place. `network` may be null.
  CallObserver(BrokerLink* broker, std::shared_ptr<const sandbox::Plan> plan, SandboxNetwork* network)
      : broker_(broker), plan_(std::move(plan)), network_(network) {}

  // Also adds what the sandbox is refused to the entry's notes, for `learn`.
  void record_for(const policy::Entry& entry, const Caller& caller) { learner_.emplace(entry, caller); }

  void attend(EventLoop& loop, sandbox::Confined& sandbox, Handlers handlers);

  // Lets the connections go on that wait for this grant, or whose port has been granted meanwhile.
  void release(const std::optional<Need>& refused = {});

 private:
  struct Held {
    uint64_t call;
    uint16_t port;
    Need need;
  };

  // `waiting` is the call behind the last attempt, if that has not gone on yet.
  void take(const std::vector<sandbox::Attempt>& attempts, std::optional<uint64_t> waiting);
  void resume(uint64_t call);
  void note(const sandbox::Attempt& attempt);
  bool holds(uint64_t call, const sandbox::Attempt& connect);

  BrokerLink* broker_;
  sandbox::Observer* observer_ = nullptr;
  std::shared_ptr<const sandbox::Plan> plan_;
  SandboxNetwork* network_;
  std::optional<std::pair<policy::Entry, const Caller&>> learner_;
  std::optional<learn::Recorder> recorder_;
  Handlers handlers_;
  std::vector<Held> held_;
  std::set<uint16_t> own_ports_;  // Those that the sandbox has been seen to listen on.
  Watch watch_;
};

}  // namespace bulkhead::monitor
