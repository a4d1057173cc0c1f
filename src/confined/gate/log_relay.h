#pragma once

#include <string>
#include <string_view>

#include "lib/base/event_loop.h"

namespace bulkhead::gate {

// Lines for stderr. Many clients never read it, and it is shared, so it cannot be made non-blocking: this
// writes only what is sure to fit, and drops lines rather than stall the session.
class LogRelay {
 public:
  explicit LogRelay(EventLoop& loop);
  LogRelay(const LogRelay&) = delete;
  LogRelay& operator=(const LogRelay&) = delete;
  ~LogRelay();

  void write_line(std::string_view line);

 private:
  bool write_some(int timeout_milliseconds);

  std::string queued_;
  size_t written_ = 0;
  size_t dropped_lines_ = 0;
  Watch watch_;
};

}  // namespace bulkhead::gate
