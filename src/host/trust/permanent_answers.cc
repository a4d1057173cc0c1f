#include "host/trust/permanent_answers.h"

#include <algorithm>

#include "host/policy_file/edit_file.h"
#include "host/policy_file/load.h"
#include "host/trust/admit.h"
#include "host/trust/lock.h"
#include "host/trust/pinned_launch.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/events/need.h"
#include "model/policy/policy_edit.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::trust {
namespace {

void allow_by_name(std::vector<policy::ModeRule>& rules, const std::string& name) {
  if (policy::rule_for(rules, name).mode != policy::Mode::ask) return;
  std::erase_if(rules, [&](const auto& rule) { return rule.pattern == name; });
  rules.push_back({name, policy::Mode::allow});
}

Failure denied_since() {
  return fail_usage("the policy now denies this; take the \"deny\" out first, or refuse the question");
}

Result<std::string> allow_flows(std::string text, const Inquiry& question, const std::string& server) {
  const policy::Policy policy = TRY(policy::parse(text));
  for (const policy::Flow& flow : flows_allowed_by(question, server)) {
    if (policy::flow_mode(policy.flows, flow.from, server, false) == policy::Mode::deny)
      return denied_since();
    text = TRY(policy::with_flow(text, flow));
    if (policy::flow_mode(TRY(policy::parse(text)).flows, flow.from, server, !flow.rule.empty()) !=
        policy::Mode::allow)
      return fail_usage("a [[flows]] entry from {} to {} says to ask; take that out first",
                        visible(flow.from), server);
  }
  return text;
}

std::optional<policy::Mode> mode_of(const policy::Entry& entry, const Inquiry& question) {
  if (question.kind == QuestionKind::tool) return policy::rule_for_tool(entry, question.subject).mode;
  if (question.kind == QuestionKind::resource)
    return policy::rule_for(entry.resources, question.subject).mode;
  if (question.kind == QuestionKind::prompt) return policy::rule_for(entry.prompts, question.subject).mode;
  return question.kind == QuestionKind::sampling ? entry.sampling : entry.elicitation;
}

Result<> add_to_policy(const Caller& caller, const std::string& server, const Inquiry& question) {
  const auto key = from_spelling<GrantKey>(joined_rule(question.rules).text());
  if (!key) return fail("the question names no grant");
  // The pin records where a path leads, so that must still be what was judged before the question.
  for (const std::string& leads_to : question.sources) {
    if (real_path(expand_home(question.subject, caller.folders.home)).value_or("") != leads_to)
      return fail("{} has changed since the question; have the model make the call again", question.subject);
  }
  return amend(caller, server, [&](policy::Entry& entry) { add_grant(entry, {*key, question.subject}); });
}

}  // namespace

Result<> make_permanent(const Caller& caller, const std::string& server, const Inquiry& question) {
  using policy::Mode;
  if (question.kind == QuestionKind::flow || !flows_allowed_by(question, server).empty()) {
    TRY(policy::edit_file(caller.policy_file, [&](std::string_view text) {
      return allow_flows(std::string(text), question, server);
    }));
  }
  if (question.kind == QuestionKind::flow) return {};
  if (question.kind == QuestionKind::grant) return add_to_policy(caller, server, question);
  bool denied = false;
  TRY(amend(caller, server, [&](policy::Entry& entry) {
    denied = denied || mode_of(entry, question) == Mode::deny;
    if (denied) return;
    if (question.kind == QuestionKind::tool &&
        policy::rule_for_tool(entry, question.subject).mode == Mode::ask) {
      policy::set_tool_mode(entry, question.subject, Mode::allow);
    }
    if (question.kind == QuestionKind::resource) allow_by_name(entry.resources, question.subject);
    if (question.kind == QuestionKind::prompt) allow_by_name(entry.prompts, question.subject);
    if (question.kind == QuestionKind::sampling && entry.sampling == Mode::ask) entry.sampling = Mode::allow;
    if (question.kind == QuestionKind::elicitation && entry.elicitation == Mode::ask)
      entry.elicitation = Mode::allow;
  }));
  return denied ? denied_since() : Result<>();
}

bool is_decided_by_policy(const policy::Policy& policy, const Caller& caller, const std::string& server,
                          const Inquiry& question) {
  using policy::Mode;
  // The user's policy may allow what the managed one asks about.
  if (std::ranges::count(question.rules, RuleId::managed) > 0) return false;
  const auto entry = std::ranges::find(policy.servers, server, &policy::Entry::name);
  if (entry == policy.servers.end() || question.kind == QuestionKind::result ||
      question.kind == QuestionKind::grant || question.kind == QuestionKind::write ||
      question.kind == QuestionKind::action)
    return false;
  const bool is_of_mode = question.kind != QuestionKind::flow;
  if (is_of_mode && mode_of(*entry, question) == Mode::deny) return true;
  const auto flows = flows_allowed_by(question, entry->name);
  const auto is_allowed = [&](const policy::Flow& flow) {
    return policy::flow_mode(policy.flows, flow.from, entry->name, !flow.rule.empty()) == Mode::allow;
  };
  if (!std::ranges::all_of(flows, is_allowed)) return false;
  if (!is_of_mode) return !flows.empty();
  if (mode_of(*entry, question) == Mode::ask) return false;
  // An edit that turns "ask" into "allow" counts only once it is approved.
  const auto pins = read_pins(owner_of(*entry), caller);
  if (!pins || pins->launches.empty()) return false;
  const auto approved = entry_of(pins->launches.front());
  return approved && mode_of(*approved, question) != Mode::ask;
}

}  // namespace bulkhead::trust
