#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/mcp/eras.h"

namespace bulkhead::mcp {

// Each takes one message as JSON text, and must not call back into the bridge.
struct BridgeSinks {
  std::function<void(std::string)> to_server;
  std::function<void(std::string)> to_client;
};

// Stands between a client of one era and a server of the other.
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

  // Some legacy servers exit on a request that precedes `initialize`, and their gate then refuses that too.
  // An owner that can start the server again says so first. If needs_restart() then holds, which happens at
  // most once, it does that and calls retry_as_legacy().
  void allow_restart() { may_restart_ = true; }
  bool needs_restart() const { return phase_ == Phase::restarting; }
  void retry_as_legacy() { initialize(); }

  // Once this holds, every message passes unchanged, so the owner may go round the bridge.
  bool is_transparent() const { return phase_ == Phase::ready && !translator_; }

 private:
  enum class Phase { unknown, discovering, restarting, initializing, ready };

  void discover();
  void initialize();
  void on_discovered(const Message& answer);
  void on_initialized(const Message& answer);
  void settle(std::unique_ptr<Translator> translator);
  void give_up(const Message& error);
  const Message& first() const { return waiting_.front(); }

  Era client_;
  BridgeSinks sinks_;
  std::chrono::seconds input_time_;
  Phase phase_ = Phase::unknown;
  std::vector<Message> waiting_;  // The client's messages, until the era is known.
  std::chrono::seconds silence_{0};
  std::optional<Message> refusal_;  // The error that `initialize` got.
  bool discovered_late_ = false;
  bool may_restart_ = false;
  std::unique_ptr<Translator> translator_;
};

// What a client says of itself, in `initialize` or in a modern request, as JSON text. The capabilities are
// only those that can cross between eras.
struct ClientDescription {
  std::string info;
  std::string capabilities;
};
ClientDescription describe_client(const Message& request);

// Likewise for a server, from the result of `initialize` or `server/discover`.
struct ServerDescription {
  std::string info;
  std::string capabilities;
  std::string instructions;  // Empty when there are none.
};
ServerDescription describe_server(json::Value result);

}  // namespace bulkhead::mcp
