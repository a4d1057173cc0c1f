#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "confined/gate/session_ports.h"
#include "lib/base/event_loop.h"

namespace bulkhead::gate {

// The real clock, and the timers of an event loop.
class LoopScheduler final : public Scheduler {
 public:
  // `after_each` runs after every timer's callback.
  explicit LoopScheduler(
      EventLoop& loop, std::function<void()> after_each = [] {})
      : loop_(loop), after_each_(std::move(after_each)) {}

  Clock::time_point now() const override { return Clock::now(); }
  std::unique_ptr<Timeout> after(Clock::duration delay, std::function<void()> callback) override;

 private:
  EventLoop& loop_;
  std::function<void()> after_each_;
};

}  // namespace bulkhead::gate
