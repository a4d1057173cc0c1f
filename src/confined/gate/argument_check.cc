#include "confined/gate/argument_check.h"

#include <map>
#include <set>

#include "confined/arguments/idle_rules.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::gate {
namespace {

class ArgumentCheck : public Check {
 public:
  explicit ArgumentCheck(rules::LiesUnder lies_under)
      : validator_(std::move(lies_under)), no_arguments_(*json::Document::parse("{}")) {}

  void check(const CheckInput& input, Assessment& assessment) override {
    if (input.message.is_answer() || input.method != mcp::Method::tools_call) return;
    json::Value arguments = input.message.params()["arguments"];
    if (!arguments || arguments.type() == json::Type::null) arguments = no_arguments_.root();
    if (!arguments.is_object()) {
      assessment.refusal = Event{.kind = EventKind::call,
                                 .verdict = Verdict::refuse,
                                 .subject = std::string(input.subject),
                                 .rule = RuleId::schema,
                                 .reason = "A tool's arguments must be a JSON object."};
      return;
    }
    rules::Judgement judgement =
        validator_.judge(input.policy.entry.name, input.subject, rule_for(input.policy, input.subject),
                         input.definition["inputSchema"], arguments, input.cut_definition["inputSchema"]);
    assessment.refusal = std::move(judgement.refusal);
    assessment.notes = std::move(judgement.notes);
    if (!assessment.refusal && !input.policy.entry.imposed.rules.empty())
      assessment.refusal = apply_imposed(input, arguments, judgement.arguments);
    if (judgement.arguments) assessment.splices.replace(arguments, std::move(*judgement.arguments));
  }

  void policy_replaced() override { rules_.clear(); }

 private:
  static constexpr size_t kMostRemembered = 1024;

  static void add_known_aliases(const PolicySnapshot& snapshot, std::string_view tool,
                                policy::ToolRule& rule) {
    if (!snapshot.flow.profile) return;
    for (const policy::ToolRule& known : snapshot.flow.profile->tools) {
      if (glob_matches(known.pattern, tool))
        rule.args.insert(rule.args.end(), known.args.begin(), known.args.end());
    }
  }

  // The managed policy's rules judge the arguments as the user's rules leave them, so that no alias of the
  // user's comes after. They allow no undeclared argument, since the server might take one in place of a
  // ruled one.
  std::optional<Event> apply_imposed(const CheckInput& input, json::Value sent,
                                     std::optional<std::string>& edited) {
    policy::ToolRule rule = policy::imposed_rule_for_tool(input.policy.entry.imposed, input.subject);
    if (rule.args.empty()) return std::nullopt;
    add_known_aliases(input.policy, input.subject, rule);
    const auto arguments = json::Document::parse(edited ? *edited : std::string(sent.raw()));
    if (!arguments)
      return Event{EventKind::call, Verdict::refuse, std::string(input.subject), RuleId::framing,
                   arguments.error().message};
    rules::Judgement judgement =
        validator_.judge(input.policy.entry.name, input.subject, rule, input.definition["inputSchema"],
                         arguments->root(), input.cut_definition["inputSchema"]);
    if (judgement.refusal) return managed::as_managed(*std::move(judgement.refusal), "has that rule");
    if (judgement.arguments) edited = std::move(judgement.arguments);
    return std::nullopt;
  }

  const policy::ToolRule& rule_for(const PolicySnapshot& snapshot, std::string_view tool) {
    if (const auto known = rules_.find(tool); known != rules_.end()) return known->second;
    if (rules_.size() == kMostRemembered) rules_.clear();
    policy::ToolRule rule = policy::rule_for_tool(snapshot.entry, tool);
    add_known_aliases(snapshot, tool, rule);
    return rules_.emplace(tool, std::move(rule)).first->second;
  }

  rules::ArgumentValidator validator_;
  json::Document no_arguments_;
  std::map<std::string, policy::ToolRule, std::less<>> rules_;
};

class IdleRuleCheck : public Check {
 public:
  void examine_definitions(const PolicySnapshot& snapshot, std::span<Definition> definitions,
                           bool complete) override {
    if (!complete || snapshot.entry.tools.empty() || definitions.empty() ||
        definitions.front().kind != DefinitionKind::tool)
      return;
    std::vector<json::Value> tools;
    for (const auto& definition : definitions) tools.push_back(definition.value);
    for (auto& warning : rules::find_idle_rules(snapshot.entry, tools)) {
      if (reported_.emplace(warning.rule.text()).second) unsent_.push_back(std::move(warning));
    }
  }

  // A warning about a missing tool has no definition to go with, so it goes with the next message.
  void check(const CheckInput& /*input*/, Assessment& assessment) override {
    for (auto& warning : unsent_) assessment.notes.push_back(std::move(warning));
    unsent_.clear();
  }

 private:
  std::set<std::string> reported_;
  std::vector<Event> unsent_;
};

}  // namespace

std::unique_ptr<Check> make_argument_check(rules::LiesUnder lies_under) {
  return std::make_unique<ArgumentCheck>(std::move(lies_under));
}

std::unique_ptr<Check> make_idle_rule_check() { return std::make_unique<IdleRuleCheck>(); }

}  // namespace bulkhead::gate
