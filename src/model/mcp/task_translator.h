#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "model/mcp/era_bridge.h"

namespace bulkhead::mcp {

// The tasks of a 2025-11-25 server, for a modern client that declares the tasks extension. There the client
// asks for a task and fetches its result; here the server decides on one, and each poll carries the result or
// the open questions.
class TaskTranslator {
 public:
  static constexpr std::string_view kExtension = "io.modelcontextprotocol/tasks";

  explicit TaskTranslator(BridgeSinks sinks) : sinks_(std::move(sinks)) {}

  void learn_tools(json::Value listing);
  bool should_be_task(const Message& request) const;

  // The members of a modern task, from a legacy one.
  static Members members_of(json::Value task);

  void from_client(const Message& request);  // tasks/get, tasks/update or tasks/cancel.
  bool from_server(const Message& message);  // False if it is about no task.

 private:
  struct Question {
    std::string id;
    std::string request;
  };
  struct Asked {
    Method method = Method::tasks_get;
    std::string client_id;  // Empty for a tasks/result that is only there to receive questions.
    std::string task_id;
    Members task;  // While the result of a finished task is fetched.
  };

  void ask(Asked asked);
  void answer(std::string_view id, Members members) const;
  void on_status(Asked asked, json::Value task);
  void on_result(Asked asked, const Message& outcome) const;
  bool on_question(const Message& request);

  BridgeSinks sinks_;
  std::set<std::string> task_tools_;
  int64_t next_id_ = 1;
  std::map<std::string, Asked> asked_;                                // By the id that the server sees.
  std::map<std::string, std::map<std::string, Question>> questions_;  // By task, and then by input key.
};

}  // namespace bulkhead::mcp
