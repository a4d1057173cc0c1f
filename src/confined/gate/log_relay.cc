#include "confined/gate/log_relay.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace bulkhead::gate {

LogRelay::LogRelay(EventLoop& loop)
    : watch_(loop, STDERR_FILENO, 0, [this](uint32_t) {
        while (write_some(0)) {
        }
      }) {}

LogRelay::~LogRelay() {
  while (write_some(200)) {
  }
}

void LogRelay::write_line(std::string_view line) {
  constexpr size_t kMostQueued = size_t{1} << 20;
  if (queued_.size() > kMostQueued) {
    ++dropped_lines_;
    return;
  }
  queued_.append(line.substr(0, kMostQueued)).append("\n");
  watch_.want(Watch::kWrite);
}

bool LogRelay::write_some(int timeout_milliseconds) {
  if (written_ == queued_.size()) {
    written_ = 0;
    queued_ = std::string();
    if (dropped_lines_ == 0) {
      watch_.want(0);
      return false;
    }
    queued_ = fmt::format("bulkhead: {} lines of stderr were dropped: they came faster than they were read\n",
                          std::exchange(dropped_lines_, 0));
  }
  pollfd writable{STDERR_FILENO, POLLOUT, 0};
  if (::poll(&writable, 1, timeout_milliseconds) <= 0) return false;
  const ssize_t count = ::write(STDERR_FILENO, queued_.data() + written_,
                                std::min<size_t>(queued_.size() - written_, PIPE_BUF));
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  written_ = count < 0 ? queued_.size() : written_ + count;
  return true;
}

}  // namespace bulkhead::gate
