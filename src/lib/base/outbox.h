#pragma once

#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include "lib/base/event_loop.h"

namespace bulkhead {

// Writes to a non-blocking descriptor, keeping what it does not take yet. The owner applies back-pressure
// by watching backlog(). Once a write fails, all later bytes are dropped.
class Outbox {
 public:
  // `on_change` runs from the loop when the backlog has drained or the reader has gone.
  Outbox(EventLoop& loop, Fd fd, std::function<void()> on_change);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  void send(std::string_view bytes, std::string_view suffix = {});
  void close_when_drained();

  size_t backlog() const { return backlog_; }
  bool closed() const { return !fd_; }

 private:
  void keep(std::string_view bytes);
  void flush();
  void close();

  Fd fd_;
  std::function<void()> on_change_;
  std::deque<std::string> chunks_;
  size_t sent_of_first_ = 0;
  size_t backlog_ = 0;
  bool closing_ = false;
  Watch watch_;
};

}  // namespace bulkhead
