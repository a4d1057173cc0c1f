#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "model/mcp/era_bridge.h"

namespace bulkhead::mcp {

// A legacy client before a modern server. It plays the server's part in the handshake, turns subscriptions
// into listen streams, and turns `input_required` into requests to the client followed by a retry.
class LegacyClientTranslator final : public Translator {
 public:
  LegacyClientTranslator(BridgeSinks sinks, ServerDescription server)
      : sinks_(std::move(sinks)), server_(std::move(server)) {}

  void from_client(const Message& message) override;
  void from_server(const Message& message) override;

 private:
  struct Call {
    Message request;
    int rounds = 0;
    std::string state;                             // JSON text, to be handed back.
    std::map<int64_t, std::string> asked;          // Input keys, by the id of our request to the client.
    std::map<std::string, std::string> responses;  // JSON text, by input key.
  };
  using Calls = std::map<int64_t, Call>;  // By the id that the server saw last.

  void on_request(const Message& request);
  std::string handshake(const Message& request);
  void listen_for_lists();
  int64_t listen(std::string filter);
  void forget_stream(int64_t id);
  void send(Call call);
  void cancel(json::Value id);
  void on_input(const Message& answer);
  void on_answer(const Message& answer);
  void ask(Calls::iterator call, json::Value result);
  void abandon(Calls::iterator call, std::string_view why);

  BridgeSinks sinks_;
  ServerDescription server_;
  ClientDescription client_;
  std::string log_level_ = "\"debug\"";
  bool listening_ = false;
  int64_t next_id_ = 1;
  Calls calls_;
  std::map<std::string, int64_t> subscriptions_;  // Listen requests, by URI.
};

}  // namespace bulkhead::mcp
