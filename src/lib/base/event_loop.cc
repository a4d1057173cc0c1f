#include "lib/base/event_loop.h"

#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace bulkhead {

static_assert(Watch::kRead == EPOLLIN && Watch::kWrite == EPOLLOUT);

Result<std::unique_ptr<EventLoop>> EventLoop::create() {
  Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return fail_errno("create an event loop");
  return std::make_unique<EventLoop>(std::move(epoll));
}

void EventLoop::run() {
  while (!stopped_) turn();
  stopped_ = false;
}

int EventLoop::wait_milliseconds() const {
  if (!always_ready_.empty() || !deferred_.empty()) return 0;
  if (timers_.empty()) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(timers_.begin()->first.first - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX));
}

void EventLoop::notify(uint64_t id, uint32_t events) {
  const auto found = watched_.find(id);
  if (found == watched_.end()) return;
  const std::shared_ptr<Watched> watched = found->second;  // The callback may drop its Watch.
  const uint32_t ready = (events & (EPOLLERR | EPOLLHUP)) != 0 ? watched->events : events & watched->events;
  if (ready != 0) watched->on_ready(ready);
}

void EventLoop::turn() {
  std::array<epoll_event, 64> ready;  // Filled by epoll_wait.
  const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), wait_milliseconds());
  for (int i = 0; i < count; ++i) notify(ready[i].data.u64, ready[i].events);
  for (const uint64_t id : std::vector(always_ready_)) notify(id, EPOLLIN | EPOLLOUT);
  if (!timers_.empty()) {
    const auto now = Clock::now();
    while (!timers_.empty() && timers_.begin()->first.first <= now)
      timers_.extract(timers_.begin()).mapped()();
  }
  for (const auto& task : std::exchange(deferred_, {})) task();
}

Watch::Watch(EventLoop& loop, int fd, uint32_t wanted, std::function<void(uint32_t)> on_ready)
    : loop_(&loop), id_(loop.next_id_++) {
  loop.watched_[id_] = std::make_shared<EventLoop::Watched>(EventLoop::Watched{fd, 0, std::move(on_ready)});
  want(wanted);
}

Watch& Watch::operator=(Watch&& other) noexcept {
  cancel();
  loop_ = std::exchange(other.loop_, nullptr);
  id_ = other.id_;
  return *this;
}

void Watch::want(uint32_t events) {
  if (loop_ == nullptr) return;
  EventLoop::Watched& watched = *loop_->watched_.at(id_);
  if (events == watched.events) return;
  // A paused descriptor leaves the set, since epoll reports hang-ups whatever is asked for.
  const int operation = events == 0 ? EPOLL_CTL_DEL : watched.events == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
  watched.events = events;
  epoll_event event{.events = events, .data = {.u64 = id_}};
  std::erase(loop_->always_ready_, id_);
  // A regular file can always be read and written, but it never hangs up.
  if (::epoll_ctl(loop_->epoll_.get(), operation, watched.fd, &event) != 0 &&
      (events & (kRead | kWrite)) != 0) {
    loop_->always_ready_.push_back(id_);
  }
}

void Watch::cancel() {
  if (loop_ == nullptr) return;
  want(0);
  std::exchange(loop_, nullptr)->watched_.extract(id_);
}

Timer::Timer(EventLoop& loop, Clock::duration delay, std::function<void()> on_expiry)
    : loop_(&loop), key_(Clock::now() + delay, loop.next_id_++) {
  loop.timers_.emplace(key_, std::move(on_expiry));
}

Timer& Timer::operator=(Timer&& other) noexcept {
  cancel();
  loop_ = std::exchange(other.loop_, nullptr);
  key_ = other.key_;
  return *this;
}

void Timer::cancel() {
  if (loop_ != nullptr) std::exchange(loop_, nullptr)->timers_.extract(key_);
}

Result<Fd> catch_signals(const std::vector<int>& signals) {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int number : signals) ::sigaddset(&set, number);
  Fd fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd || ::sigprocmask(SIG_BLOCK, &set, nullptr) != 0) return fail_errno("catch signals");
  return fd;
}

int take_signal(int signal_fd) {
  signalfd_siginfo info{};
  return ::read(signal_fd, &info, sizeof info) == sizeof info ? static_cast<int>(info.ssi_signo) : 0;
}

}  // namespace bulkhead
