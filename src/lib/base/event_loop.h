#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "lib/base/fd.h"

namespace bulkhead {

using Clock = std::chrono::steady_clock;

// Level-triggered epoll and timers, for one thread. It never wakes without cause.
// A callback may drop any Watch or Timer, its own included.
class EventLoop {
 public:
  static Result<std::unique_ptr<EventLoop>> create();
  explicit EventLoop(Fd epoll) : epoll_(std::move(epoll)) {}

  void run();  // Until stop().
  void stop() { stopped_ = true; }

  // Runs `task` once the current callbacks have returned: the place to destroy an object that is in one.
  void defer(std::function<void()> task) { deferred_.push_back(std::move(task)); }

 private:
  friend class Watch;
  friend class Timer;
  using TimerKey = std::pair<Clock::time_point, uint64_t>;

  struct Watched {
    int fd;
    uint32_t events;
    std::function<void(uint32_t)> on_ready;
  };

  void turn();
  int wait_milliseconds() const;
  void notify(uint64_t id, uint32_t events);

  Fd epoll_;
  bool stopped_ = false;
  uint64_t next_id_ = 1;
  std::unordered_map<uint64_t, std::shared_ptr<Watched>> watched_;
  std::vector<uint64_t> always_ready_;  // Regular files, which epoll refuses.
  std::map<TimerKey, std::function<void()>> timers_;
  std::vector<std::function<void()>> deferred_;
};

// Calls back while a descriptor is ready. Drop it before the descriptor closes; one Watch to a descriptor.
class Watch {
 public:
  static constexpr uint32_t kRead = 0x1;   // EPOLLIN
  static constexpr uint32_t kWrite = 0x4;  // EPOLLOUT

  Watch() = default;
  // An error or hang-up is reported as readiness for all that is wanted.
  Watch(EventLoop& loop, int fd, uint32_t wanted, std::function<void(uint32_t ready)> on_ready);
  Watch(Watch&& other) noexcept { *this = std::move(other); }
  Watch& operator=(Watch&& other) noexcept;
  ~Watch() { cancel(); }

  void want(uint32_t events);  // Zero pauses it.
  void cancel();

 private:
  EventLoop* loop_ = nullptr;
  uint64_t id_ = 0;
};

// Calls back once, unless dropped first.
class Timer {
 public:
  Timer() = default;
  Timer(EventLoop& loop, Clock::duration delay, std::function<void()> on_expiry);
  Timer(Timer&& other) noexcept { *this = std::move(other); }
  Timer& operator=(Timer&& other) noexcept;
  ~Timer() { cancel(); }

  bool pending() const { return loop_ != nullptr && loop_->timers_.contains(key_); }
  void cancel();

 private:
  EventLoop* loop_ = nullptr;
  EventLoop::TimerKey key_;
};

// Blocks the signals and returns a descriptor that is readable when one arrives.
Result<Fd> catch_signals(const std::vector<int>& signals);
int take_signal(int signal_fd);  // Zero if none waits.

}  // namespace bulkhead
