#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "confined/gate/check.h"

namespace bulkhead::gate {

// What the Session knows of a message beyond its bytes.
struct Circumstances {
  std::string_view method;
  std::string_view subject;
  json::Value definition;
  bool about_tool_call = false;  // A server's message that may carry a tool's result.
};

struct Outcome {
  std::optional<mcp::Message> rewritten;
  std::optional<Event> refusal;
  std::vector<Question> questions;
  std::vector<Event> notes;
};

// The tool's result in a server's message: the answer to the call, or inside a task. None if it has two.
json::Value tool_result_in(const mcp::Message& message);

// The checks of one direction, in order. The first refusal ends the run.
class Checklist {
 public:
  void add(std::shared_ptr<Check> check) { checks_.push_back(std::move(check)); }

  Outcome run(const mcp::Message& message, const Circumstances& circumstances) const;
  void forwarded(const mcp::Message& message, const Circumstances& circumstances) const;

  const std::vector<std::shared_ptr<Check>>& checks() const { return checks_; }

 private:
  std::vector<std::shared_ptr<Check>> checks_;
};

struct Checklists {
  Checklist from_client;
  Checklist from_server;
};

}  // namespace bulkhead::gate
