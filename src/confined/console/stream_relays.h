#pragma once

#include <list>

#include "lib/base/event_loop.h"
#include "lib/http/http_server.h"

namespace bulkhead::console {

// Copies sockets into the bodies of responses, each no faster than its client reads.
class StreamRelays {
 public:
  explicit StreamRelays(EventLoop& loop) : loop_(loop) {}

  // `reply` has been started. When either it or `source` ends, the other is closed.
  void add(Fd source, const http::Reply& reply);

 private:
  struct Relay {
    Fd source;
    http::Reply reply;
    Watch watch;
  };

  void copy_some(Relay& relay);
  void drop_closed();

  EventLoop& loop_;
  std::list<Relay> relays_;
};

}  // namespace bulkhead::console
