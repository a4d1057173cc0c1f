#pragma once

#include <optional>

#include "host/container/container_start.h"
#include "host/monitor/call_observer.h"
#include "host/monitor/sandbox_network.h"
#include "host/remote/remote.h"
#include "lib/base/process.h"
#include "lib/sandbox/launch.h"

namespace bulkhead::monitor {

// A started server, with the processes that serve it. Dropping it ends them all.
struct Running {
  std::unique_ptr<SandboxNetwork> network;
  std::optional<sandbox::Confined> sandbox;
  std::unique_ptr<BrokerLink> broker;
  std::unique_ptr<CallObserver> calls;  // Where the sandbox is observed, or has a broker.
  std::optional<remote::Remote> remote;
  std::optional<container::Running> container;
  Fd events;  // Event packets from the egress or the bridge.
  policy::Narrowing narrowing;

  // Has `loop` watch the sandbox's network and observer. Call it right after the start; `loop` must outlive
  // this.
  void attend(EventLoop& loop, CallObserver::Handlers handlers = {});

  // Has the file broker, if there is one, seal its changes, and passes all that it has to the handlers.
  void catch_up() const;

  int fd();  // Readable once it has ended.
  void signal(int number);
  ExitStatus wait();

 private:
  Process& process();  // Where there is no sandbox.
};

}  // namespace bulkhead::monitor
