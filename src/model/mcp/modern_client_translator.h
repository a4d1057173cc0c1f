#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/mcp/era_bridge.h"
#include "model/mcp/task_translator.h"

namespace bulkhead::mcp {

// The answer to a legacy server's request that no modern client can be asked.
std::string answer_without_client(const Message& request);

// Modern clients before a legacy server that has been initialised. When the server makes a request, a call in
// flight is answered `input_required` and parked; the client's retry answers the server and resumes the call.
class ModernClientTranslator final : public Translator {
 public:
  ModernClientTranslator(BridgeSinks sinks, ServerDescription server, std::chrono::seconds input_time)
      : sinks_(std::move(sinks)), server_(std::move(server)), input_time_(input_time) {}

  void from_client(const Message& message) override;
  void from_server(const Message& message) override;
  void advance(std::chrono::seconds elapsed) override;

 private:
  // Ids and tokens are JSON text.
  struct Question {
    std::string id;
    std::string request;
  };
  struct Call {
    std::string method;
    std::string id;  // Empty while it is parked: answered `input_required`, and not yet retried.
    std::string id_key;
    std::string progress_token;
    std::optional<int> log_rank;
    std::set<std::string, std::less<>> capabilities;
    std::map<std::string, Question> questions;  // By input key.
    std::string state;  // The `requestState` by which a retry finds it while it is parked.
    std::chrono::seconds parked_for{0};
    std::optional<Message> early_answer;
    bool asked_for_task = false;
  };
  struct Listener {
    std::string id;
    std::set<std::string, std::less<>> notifications;
    std::set<std::string> uris;
  };
  using Calls = std::map<int64_t, Call>;  // By the id that the server sees, which is also the progress token.

  void on_request(const Message& request);
  void attach(Call& call, const Message& request);
  void start(const Message& request);
  void resume(const Message& request);
  void cancel(json::Value id);
  void drop(Calls::iterator call);
  void listen(const Message& request);
  bool is_watched(const std::string& uri) const;
  void tell_server(Method method, std::string_view key, std::string json);

  void on_question(const Message& request);
  void park(Call& call);
  void finish(Calls::iterator call, const Message& answer);
  void on_notification(const Message& notification);
  std::string make_modern_result(std::string_view id, std::string_view type, Members members) const;

  BridgeSinks sinks_;
  ServerDescription server_;
  std::chrono::seconds input_time_;
  int64_t next_id_ = 1;
  std::optional<int> server_log_rank_;
  Calls calls_;
  TaskTranslator tasks_{sinks_};
  std::map<std::string, Listener> listeners_;  // By id_key.
};

}  // namespace bulkhead::mcp
