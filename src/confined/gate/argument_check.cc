#include "confined/gate/argument_check.h"

#include <map>
#include <set>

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
    const policy::Entry& entry = input.policy.entry;
    auto refusal = validator_.refusal(entry.name, input.subject, rule_for(entry, input.subject),
                                      input.definition["inputSchema"], arguments);
    if (refusal) assessment.refusal = std::move(refusal);
  }

  void policy_replaced() override { rules_.clear(); }

 private:
  static constexpr size_t kMostRemembered = 1024;

  const policy::ToolRule& rule_for(const policy::Entry& entry, std::string_view tool) {
    if (const auto known = rules_.find(tool); known != rules_.end()) return known->second;
    if (rules_.size() == kMostRemembered) rules_.clear();
    return rules_.emplace(tool, policy::rule_for_tool(entry, tool)).first->second;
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
