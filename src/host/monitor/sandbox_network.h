#pragma once

#include <memory>
#include <vector>

#include "host/egress/egress.h"
#include "lib/base/event_loop.h"
#include "lib/sandbox/launch.h"

namespace bulkhead::monitor {

// The egress proxy of one sandbox. With no hosts granted it can only report what was refused, so a short
// command need not pay for it until there is something to report.
class SandboxNetwork {
 public:
  static Result<std::unique_ptr<SandboxNetwork>> create(egress::Prepared prepared,
                                                        sandbox::NetworkSockets sockets, int events,
                                                        bool on_demand);

  // If the egress has not been started, starts it on the sandbox's first DNS question or refused port.
  void attend(EventLoop& loop);
  bool started_late() const { return started_late_; }

 private:
  Result<> start_proxy();

  egress::Prepared prepared_;
  sandbox::NetworkSockets sockets_;
  Fd events_;
  Process proxy_;
  std::vector<Watch> first_use_;
  bool started_late_ = false;
};

}  // namespace bulkhead::monitor
