#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include "confined/egress/proxy.h"
#include "host/egress/egress.h"

namespace bulkhead::egress {

// Runs each task on a thread of its own, up to a limit.
class Workers {
 public:
  explicit Workers(size_t limit) : limit_(limit) {}
  bool start(std::move_only_function<void()> task);  // False, dropping the task, when there is no room.

 private:
  size_t limit_;
  std::atomic<size_t> running_ = 0;
};

// Listens on the sandbox's sockets. It sleeps until one of them has something.
class Service {
 public:
  static constexpr size_t kMostConnections = 512;
  static constexpr size_t kMostLookUps = 64;

  Service(const Proxy& proxy, const Sockets& sockets) : proxy_(proxy), sockets_(sockets) {}
  [[noreturn]] void run();

 private:
  void take_question();
  void take_connection(int listener);

  const Proxy& proxy_;
  const Sockets& sockets_;
  Workers connections_{kMostConnections};
  Workers look_ups_{kMostLookUps};
};

}  // namespace bulkhead::egress
