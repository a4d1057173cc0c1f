#pragma once

#include <poll.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <vector>

#include "confined/egress/egress_process.h"
#include "confined/egress/proxy.h"

namespace bulkhead::egress {

// Runs each task on a thread of its own, up to a limit.
class Workers {
 public:
  explicit Workers(size_t limit) : limit_(limit) {}
  bool start(std::move_only_function<void()> task);  // False, dropping the task, when there is no room.
  bool is_idle() const { return running_ == 0; }

 private:
  size_t limit_;
  std::atomic<size_t> running_ = 0;
};

// Serves the sandbox's sockets: each connection and each look-up on a thread of its own. Those threads use
// the Service, so it may be destroyed only while it is idle.
class Service {
 public:
  static constexpr size_t kMostConnections = 512;
  static constexpr size_t kMostLookUps = 64;

  Service(EgressSettings settings, Router::Resolver resolver);

  // Sleeps until a socket is ready, and takes one question or connection from each that is.
  void serve_once();
  bool is_idle() const { return connections_.is_idle() && look_ups_.is_idle(); }

 private:
  void take_question();
  void take_connection(int listener);

  const Rules rules_;
  const Sockets sockets_;
  const net::Dialer dialer_;
  Reporter reporter_;
  Router router_;
  const Outbound outbound_;
  ProxySecrets secrets_;
  const Proxy proxy_{rules_, reporter_, router_, outbound_, secrets_};
  std::vector<pollfd> watched_;
  Workers connections_{kMostConnections};
  Workers look_ups_{kMostLookUps};
};

}  // namespace bulkhead::egress
