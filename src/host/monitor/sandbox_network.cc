#include "host/monitor/sandbox_network.h"

namespace bulkhead::monitor {

Result<std::unique_ptr<SandboxNetwork>> SandboxNetwork::create(egress::Prepared prepared,
                                                               sandbox::NetworkSockets sockets, int events,
                                                               bool on_demand) {
  auto network = std::make_unique<SandboxNetwork>();
  network->prepared_ = std::move(prepared);
  network->sockets_ = std::move(sockets);
  network->events_ = TRY(duplicate(events));
  if (!on_demand || !network->sockets_.listeners.empty()) TRY(network->start_proxy());
  return network;
}

void SandboxNetwork::attend(EventLoop& loop) {
  for (const Fd* socket : {&sockets_.dns, &sockets_.resets}) {
    if (!*socket) continue;
    first_use_.emplace_back(loop, socket->get(), Watch::kRead, [this](uint32_t) {
      first_use_.clear();
      started_late_ = true;
      if (const auto started = start_proxy(); !started) say_line(started.error().message);
    });
  }
}

Result<> SandboxNetwork::start_proxy() {
  const sandbox::NetworkSockets bound = std::move(sockets_);
  const Fd events = std::move(events_);
  egress::Sockets sockets{.dns = bound.dns.get(), .resets = bound.resets.get()};
  for (const Fd& listener : bound.listeners) sockets.listeners.push_back(listener.get());
  proxy_ = TRY(egress::start(prepared_, sockets, events.get()));
  return {};
}

}  // namespace bulkhead::monitor
