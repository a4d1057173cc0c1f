#pragma once

#include <functional>
#include <optional>
#include <string>

#include "lib/base/outbox.h"
#include "model/mcp/era_bridge.h"
#include "model/mcp/lines.h"

namespace bulkhead::serve {

// The front's ends of the pipes to one gate. Closing them ends the gate and its sandbox.
struct GatePipes {
  Fd to_gate;
  Fd from_gate;
};

// Messages to and from one gate, in the client's era whatever the server's.
class GateLink {
 public:
  struct Handlers {
    std::function<Result<GatePipes>()> launch;
    std::function<void(const mcp::Message&)> on_message;  // May run during send().
    std::function<void()> on_closed;
  };

  GateLink(EventLoop& loop, mcp::Era era, std::chrono::seconds input_time, Handlers handlers);

  Result<> open();
  // Returns the pipe from the gate. An idle gate exits without that being closed, which then tells when it
  // has.
  Fd close();

  void send(std::string json);
  void pause_reading(bool paused);
  void advance(std::chrono::seconds elapsed);
  // What the gate last said of a failure of its own. The bridge may have been waiting for more.
  const std::string& last_error() const { return last_error_; }
  size_t backlog() const { return outbox_ ? outbox_->backlog() : 0; }

 private:
  void write(std::string json);
  void read();
  void on_line(std::string line);
  void deliver_translated();

  EventLoop& loop_;
  Handlers handlers_;
  mcp::EraBridge bridge_;
  json::Parser parser_;
  std::optional<mcp::LineSplitter> lines_;
  std::optional<Outbox> outbox_;
  Fd from_gate_;
  Watch watch_;
  std::string last_error_;
  Strings translated_;  // Held until the bridge has returned.
};

}  // namespace bulkhead::serve
