#include "host/hook/managed_calls.h"

#include <algorithm>
#include <utility>

#include "model/managed/binding.h"
#include "model/managed/managed_flows.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::hook {

policy::Entry under_managed_policy(const policy::Entry& agent, const policy::Policy& policy,
                                   const Caller& caller) {
  // The client runs already, so what may start is beside the point.
  policy::ManagedPolicy rules{
      .exists = true, .requirements = policy.managed->requirements, .flows = policy.managed->flows};
  const auto names_agent = [](const std::string& selector) {
    return selector.starts_with(policy::kAgentPrefix);
  };
  for (policy::Requirement& requirement : rules.requirements) {
    // A rule for the tools of all servers is not meant for a client's own.
    if (std::ranges::none_of(requirement.servers, names_agent)) requirement.rules.tools.clear();
  }
  const auto imposed = managed::impose_on({.name = agent.name}, {.home = caller.folders.home}, rules);
  return managed::narrow(agent, imposed.value_or(policy::Imposed()));
}

Result<ManagedRuling> judge_managed(const policy::Entry& agent, const policy::Policy& policy,
                                    const flow::Membership& membership, const std::string& tool, bool sends) {
  if (const auto& trouble = policy.managed->trouble) {
    if (!sends) return ManagedRuling();
    return ManagedRuling{Event{EventKind::flow, Verdict::refuse, tool, RuleId::managed,
                               "Nothing may be sent, and " + trouble->message}};
  }
  const std::optional<policy::Mode> mode = policy::imposed_rule_for_tool(agent.imposed, tool).mode;
  if (mode == policy::Mode::deny)
    return ManagedRuling{managed::as_managed({EventKind::call, Verdict::refuse, tool},
                                             "denies the tool " + visible(tool, 200))};
  managed::FlowRuling flows;
  if (sends && !agent.imposed.flows.empty())
    flows =
        managed::judge_flows(TRY(flow::State::map(membership.file.get())), membership.member, agent.imposed);
  if (flows.refusal) return ManagedRuling{flows.refusal};
  ManagedRuling ruling;
  if (!flows.sources.empty())
    ruling.question = Inquiry{QuestionKind::flow, tool, flows.sources, {RuleId::managed}, flows.question};
  if (mode != policy::Mode::ask) return ruling;
  Inquiry question{
      QuestionKind::tool,
      tool,
      flows.sources,
      {RuleId::managed},
      fmt::format("The tool {} needs the user's approval, by {}.", visible(tool, 200), managed::source())};
  if (ruling.question) question.reason += " " + flows.question;
  return ManagedRuling{.question = std::move(question)};
}

// A yes for the session is kept for each flow, and for the kind, the subject and the first rule.
Inquiry with_managed_question(Inquiry own, const Inquiry& required) {
  own.kind = QuestionKind::tool;
  if (!required.sources.empty()) own.subject += " after reading from " + join(required.sources, " and ");
  own.rules.insert(own.rules.begin(), RuleId::managed);
  own.reason = required.reason + " " + own.reason;
  return own;
}

}  // namespace bulkhead::hook
