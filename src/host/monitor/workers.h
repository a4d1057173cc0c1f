#pragma once

#include <functional>
#include <map>
#include <optional>

#include "host/monitor/compartment.h"
#include "lib/base/event_loop.h"
#include "model/messages/monitor_messages.h"

namespace bulkhead::monitor {

// The started copies of one server. The first decides the exit code; only a `fresh` entry has more.
class Workers {
 public:
  using Started = messages::Worker;
  using OnEnd = std::function<void(int64_t number, const ExitStatus&)>;

  Workers(EventLoop& loop, Compartment& compartment, OnEnd on_end)
      : loop_(loop), compartment_(compartment), on_end_(std::move(on_end)) {}

  Result<Started> start(const std::string& tool);
  void stop(int64_t number, int signal);  // SIGKILL follows any other signal.
  void stop_all(int signal);

  // How the first one ended, or why it never started. Empty while it runs.
  const std::optional<Result<ExitStatus>>& outcome() const { return outcome_; }
  bool empty() const { return workers_.empty(); }

 private:
  struct Worker {
    Running running;
    Watch ended;
    Timer grace;
  };

  Result<Started> launch(const std::string& tool);

  EventLoop& loop_;
  Compartment& compartment_;
  OnEnd on_end_;
  std::map<int64_t, Worker> workers_;
  int64_t started_ = 0;
  std::optional<Result<ExitStatus>> outcome_;
};

}  // namespace bulkhead::monitor
