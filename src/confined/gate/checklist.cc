#include "confined/gate/checklist.h"

#include <algorithm>
#include <iterator>

#include "model/mcp/revisions.h"

namespace bulkhead::gate {
namespace {

Passage passage_of(const mcp::Message& message, const Circumstances& circumstances) {
  return {message, circumstances.method, circumstances.subject, circumstances.definition,
          circumstances.about_tool_call ? tool_result_in(message) : json::Value()};
}

}  // namespace

json::Value tool_result_in(const mcp::Message& message) {
  // With a decoy beside what the client reads, a warning could be put in the wrong one.
  if (mcp::requires_input(message.result())) return {};
  json::Value found;
  for (const json::Value candidate :
       {message.result(), message.result()["result"], message.params()["result"]}) {
    if (!candidate["content"] && !candidate["structuredContent"]) continue;
    if (found) return {};
    found = candidate;
  }
  return found;
}

Outcome Checklist::run(const mcp::Message& message, const Circumstances& circumstances) const {
  Outcome outcome;
  for (const auto& check : checks_) {
    const mcp::Message& current = outcome.rewritten ? *outcome.rewritten : message;
    Assessment assessment;
    check->check(passage_of(current, circumstances), assessment);
    std::ranges::move(assessment.notes, std::back_inserter(outcome.notes));
    std::ranges::move(assessment.questions, std::back_inserter(outcome.questions));
    outcome.refusal = std::move(assessment.refusal);
    if (outcome.refusal) break;
    if (assessment.splices.empty()) continue;

    // A rewrite could make two keys equal, so its outcome is held to the same rules as any message.
    auto rewritten = mcp::Message::parse(assessment.splices.apply(current.root()));
    if (!rewritten) {
      outcome.refusal =
          Event{EventKind::message, Verdict::refuse, std::string(circumstances.subject), RuleId::framing,
                "the message could not be made safe: " + rewritten.error().message};
      break;
    }
    outcome.rewritten = std::move(*rewritten);
  }
  return outcome;
}

void Checklist::forwarded(const mcp::Message& message, const Circumstances& circumstances) const {
  const Passage passage = passage_of(message, circumstances);
  for (const auto& check : checks_) check->forwarded(passage);
}

}  // namespace bulkhead::gate
