#include "host/monitor/running.h"

namespace bulkhead::monitor {

Process& Running::process() { return remote ? remote->bridge() : container->process; }

void Running::attend(EventLoop& loop, CallObserver::Handlers handlers) {
  if (network) network->attend(loop);
  if (calls && sandbox) calls->attend(loop, *sandbox, std::move(handlers));
}

void Running::catch_up() const {
  if (broker) broker->catch_up();
}

int Running::fd() { return sandbox ? sandbox->fd() : process().fd(); }
void Running::signal(int number) { sandbox ? sandbox->signal(number) : process().signal(number); }
ExitStatus Running::wait() { return sandbox ? sandbox->wait() : process().wait(); }

}  // namespace bulkhead::monitor
