#pragma once

#include <functional>
#include <string>

#include "confined/gate/session_ports.h"
#include "model/events/event.h"
#include "model/mcp/message.h"

namespace bulkhead::gate {

// A running server, as the driver sees it. Handlers never run from within send(), and must not destroy it.
class Upstream : public ServerPort {
 public:
  struct Handlers {
    std::function<void(mcp::Message)> on_message;
    std::function<void(std::string line)> on_log;
    std::function<void(const Event&)> on_event;
    std::function<void()> on_drained;
    std::function<void(const std::string& how)> on_end;  // "exited with code 1"
  };

  virtual size_t backlog() const = 0;
  virtual void pause(bool paused) = 0;

  virtual void close_input() = 0;  // Asks it to end.
  virtual void stop() = 0;         // Makes it end.
};

}  // namespace bulkhead::gate
