#include "host/monitor/signals.h"

namespace bulkhead::monitor {

Signals::Signals() { ::sigprocmask(SIG_SETMASK, nullptr, &earlier_mask_); }
Signals::~Signals() { ::sigprocmask(SIG_SETMASK, &earlier_mask_, nullptr); }

Result<std::unique_ptr<Signals>> Signals::catch_in(EventLoop& loop, std::function<void(int)> on_signal) {
  auto signals = std::make_unique<Signals>();
  std::signal(SIGPIPE, SIG_IGN);
  signals->fd_ = TRY(catch_signals({SIGTERM, SIGINT, SIGHUP, SIGQUIT}));
  const int fd = signals->fd_.get();
  signals->watch_ = Watch(loop, fd, Watch::kRead, [fd, on_signal = std::move(on_signal)](uint32_t) {
    if (const int number = take_signal(fd)) on_signal(number);
  });
  return signals;
}

}  // namespace bulkhead::monitor
