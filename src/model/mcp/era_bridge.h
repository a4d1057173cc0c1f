#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/mcp/eras.h"
#include "model/mcp/handshake.h"

namespace bulkhead::mcp {

// Each takes one message as JSON text, and must not call back into the bridge.
struct BridgeSinks {
  std::function<void(std::string)> to_server;
  std::function<void(std::string)> to_client;
};

// Translates between a client of one era and a server of the other.
class Translator {
 public:
  virtual ~Translator() = default;
  virtual void from_client(const Message& message) = 0;
  virtual void from_server(const Message& message) = 0;
  virtual void advance(std::chrono::seconds /*elapsed*/) {}
};

// Lets a client of either era talk to a server of either era, over something that behaves like stdio.
// It finds the server's era with the client's first request, and translates only if the two differ.
// It does no I/O and reads no clock.
class EraBridge {
 public:
  // `input_time` is how long a legacy server's request waits for a modern client to come back.
  EraBridge(Era client, BridgeSinks sinks, std::chrono::seconds input_time = std::chrono::minutes(10));

  void from_client(const Message& message);
  void from_server(const Message& message);

  // Call it about once a second.
  void advance(std::chrono::seconds elapsed);

  // See Handshake::allow_restart(). If needs_restart() holds, the owner starts the server again and calls
  // retry_as_legacy().
  void allow_restart() { handshake_.allow_restart(); }
  bool needs_restart() const { return handshake_.needs_restart(); }
  void retry_as_legacy() { take_step(handshake_.restarted(), nullptr); }

  // Once this holds, every message passes unchanged, so the owner may bypass the bridge.
  bool is_transparent() const { return handshake_.is_open() && !translator_; }

 private:
  void take_step(Handshake::Step step, const Message* answer);
  void request_initialize();
  void open_legacy(const Message& answer);
  void release_waiting(std::unique_ptr<Translator> translator);
  void give_up(const Message& error);
  const Message& first() const { return waiting_.front(); }

  Era client_;
  BridgeSinks sinks_;
  std::chrono::seconds input_time_;
  Handshake handshake_;
  std::vector<Message> waiting_;  // The client's messages, until the era is known.
  std::chrono::seconds silence_{0};
  std::optional<Message> refusal_;  // The error that `initialize` got.

  std::unique_ptr<Translator> translator_;
};

// What a client says of itself, in `initialize` or in a modern request, as JSON text. The capabilities are
// only those that can cross between eras.
ClientDescription describe_client(const Message& request);

// What a server says of itself, from the result of `initialize` or `server/discover`.
struct ServerDescription {
  std::string info;
  std::string capabilities;
  std::string instructions;  // Empty when there are none.
};
ServerDescription describe_server(json::Value result);

}  // namespace bulkhead::mcp
