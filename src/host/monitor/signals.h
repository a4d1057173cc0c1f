#pragma once

#include <csignal>
#include <functional>
#include <memory>

#include "lib/base/event_loop.h"

namespace bulkhead::monitor {

// From a request to end until SIGKILL.
inline constexpr auto kGrace = std::chrono::seconds(1);

// While it lives, the signals that ask a process to end arrive in the loop instead, and SIGPIPE is harmless.
class Signals {
 public:
  static Result<std::unique_ptr<Signals>> catch_in(EventLoop& loop, std::function<void(int)> on_signal);
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

 private:
  sigset_t earlier_mask_{};
  Fd fd_;
  Watch watch_;
};

}  // namespace bulkhead::monitor
