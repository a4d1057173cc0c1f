#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/splices.h"
#include "model/events/event.h"
#include "model/mcp/message.h"
#include "model/messages/inquiry.h"
#include "model/pins/definition_kind.h"

namespace bulkhead::gate {

// One message on its way through, with what the Session knows about it.
struct Passage {
  const mcp::Message& message;
  std::string_view method;   // Its own or, in an answer, that of the request.
  std::string_view subject;  // The tool, prompt or resource of that request, also by way of a task.
  json::Value definition;    // In a tools/call request, the pinned tool.
  json::Value tool_result;   // In a server's message, a tool's result, direct or by way of a task.
};

// What the user must say yes to before a message goes on.
// A yes for the session covers every later question of the same kind, subject, sources and rule.
struct Question {
  // With `subject` and `sources`, it decides what "always" writes to the policy.
  QuestionKind kind = QuestionKind::tool;
  std::string subject;  // The tool, URI or prompt. For a flow it is only shown.
  Strings sources;      // For a flow: the servers that the data came from.
  Rule rule;
  std::string reason;       // One sentence.
  bool asked_once = false;  // Any yes counts for the session.
};

// A check passes a message by adding nothing here.
struct Assessment {
  std::optional<Event> refusal;
  std::vector<Question> questions;  // About a result: it is held until they are answered.
  json::Splices splices;            // Applied and parsed again before the next check.
  std::vector<Event> notes;         // Journalled. With the verdict "warn", the user is told too.
};

// A tool, a prompt or the server's instructions, before it is compared with the lock.
struct Definition {
  DefinitionKind kind = DefinitionKind::tool;
  std::string name;
  json::Value value;
  // The verdict "withhold" keeps it from the client until approved; "warn" tells the user.
  // The model never sees these.
  std::vector<Event> findings;
};

// Checks run in the confined gate: no files, no waiting. A message that waited for a listing or an answer
// goes through them again, so only forwarded() may count on being called once.
class Check {
 public:
  virtual ~Check() = default;

  // Listings and instructions arrive here without the withheld definitions; those that remain have been
  // through examine_definitions, and may have been approved in spite of findings.
  virtual void check(const Passage& passage, Assessment& assessment) = 0;

  // The message passed every check, and is about to be sent.
  virtual void forwarded(const Passage& /*passage*/) {}

  // The user said yes to a question, for the session or for good.
  virtual void approved(const Question& /*question*/) {}

  // Called on the checks of the server's messages. `complete` says that these are all of their kind.
  virtual void examine_definitions(std::span<Definition> /*definitions*/, bool /*complete*/) {}

  // Likewise, for a line of the server's stderr, which it may rewrite.
  virtual void examine_log(std::string& /*line*/, std::vector<Event>& /*notes*/) {}
};

}  // namespace bulkhead::gate
