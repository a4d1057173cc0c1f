#include "confined/gate/checklist.h"

#include <algorithm>
#include <iterator>

#include "model/managed/managed_refusals.h"
#include "model/mcp/revisions.h"

namespace bulkhead::gate {

json::Value tool_result_in(const mcp::Message& message) {
  // A server could send two results, so that the warning goes into the one that the client does not read.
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

CheckInput Checklist::input_of(const mcp::Message& message, const MessageContext& context) const {
  return {policy_,
          message,
          context.method,
          context.method_name,
          context.subject,
          context.definition,
          context.about_tool_call ? tool_result_in(message) : json::Value(),
          context.cut_definition};
}

Outcome Checklist::run(const mcp::Message& message, const MessageContext& context) const {
  Outcome outcome;
  for (const auto& check : checks_) {
    const mcp::Message& current = outcome.rewritten ? *outcome.rewritten : message;
    Assessment assessment;
    check->check(input_of(current, context), assessment);
    std::ranges::move(assessment.notes, std::back_inserter(outcome.notes));
    std::ranges::move(assessment.questions, std::back_inserter(outcome.questions));
    if (assessment.refusal)
      outcome.refusal = managed::attributed(*std::move(assessment.refusal), policy_.entry.imposed);
    if (outcome.refusal) break;
    if (assessment.splices.empty()) continue;

    // A rewrite could make two keys equal, so its outcome is held to the same rules as any message.
    auto rewritten = mcp::Message::parse(assessment.splices.apply(current.root()));
    if (!rewritten) {
      outcome.refusal =
          Event{EventKind::message, Verdict::refuse, std::string(context.subject), RuleId::framing,
                "the message could not be made safe: " + rewritten.error().message};
      break;
    }
    outcome.rewritten = std::move(*rewritten);
  }
  return outcome;
}

void Checklist::forwarded(const mcp::Message& message, const MessageContext& context) const {
  const CheckInput input = input_of(message, context);
  for (const auto& check : checks_) check->forwarded(input);
}

void Checklist::examine_definitions(std::span<Definition> definitions, bool complete) const {
  for (const auto& check : checks_) check->examine_definitions(policy_, definitions, complete);
}

void Checklist::passage_cut() const {
  for (const auto& check : checks_) check->passage_cut();
}

void Checklist::examine_log(std::string& line, std::vector<Event>& notes) const {
  for (const auto& check : checks_) check->examine_log(policy_, line, notes);
}

void Checklists::approved(const Question& question) const {
  for (const Checklist* list : {&from_client, &from_server}) {
    for (const auto& check : list->checks_) check->approved(question);
  }
}

Result<> Checklists::prepare(const PolicySnapshot& policy) const {
  for (const Checklist* list : {&from_client, &from_server}) {
    for (const auto& check : list->checks_) TRY(check->prepare(policy));
  }
  return {};
}

void Checklists::policy_replaced() const {
  for (const Checklist* list : {&from_client, &from_server}) {
    for (const auto& check : list->checks_) check->policy_replaced();
  }
}

}  // namespace bulkhead::gate
