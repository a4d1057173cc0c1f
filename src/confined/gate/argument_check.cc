#include "confined/gate/argument_check.h"

#include <map>
#include <set>

#include "model/policy/tool_rules.h"

namespace bulkhead::gate {
namespace {

class ArgumentCheck : public Check {
 public:
  ArgumentCheck(const policy::Entry& entry, rules::LiesUnder lies_under)
      : entry_(entry), judge_(std::move(lies_under)), no_arguments_(*json::Document::parse("{}")) {}

  void check(const Passage& passage, Assessment& assessment) override {
    if (passage.message.is_answer() || passage.method != "tools/call") return;
    json::Value arguments = passage.message.params()["arguments"];
    if (!arguments || arguments.type() == json::Type::null) arguments = no_arguments_.root();
    if (!arguments.is_object()) {
      assessment.refusal = Event{.kind = EventKind::call,
                                 .verdict = Verdict::refuse,
                                 .subject = std::string(passage.subject),
                                 .rule = RuleId::schema,
                                 .reason = "A tool's arguments must be a JSON object."};
      return;
    }
    auto refusal = judge_.refusal(entry_.name, passage.subject, rule_for(passage.subject),
                                  passage.definition["inputSchema"], arguments);
    if (refusal) assessment.refusal = std::move(refusal);
  }

 private:
  static constexpr size_t kMostRemembered = 1024;

  const policy::ToolRule& rule_for(std::string_view tool) {
    if (const auto known = rules_.find(tool); known != rules_.end()) return known->second;
    if (rules_.size() == kMostRemembered) rules_.clear();
    return rules_.emplace(tool, policy::rule_for_tool(entry_, tool)).first->second;
  }

  const policy::Entry& entry_;
  rules::ArgumentJudge judge_;
  json::Document no_arguments_;
  std::map<std::string, policy::ToolRule, std::less<>> rules_;
};

class IdleRuleCheck : public Check {
 public:
  explicit IdleRuleCheck(const policy::Entry& entry) : entry_(entry) {}

  void examine_definitions(std::span<Definition> definitions, bool complete) override {
    if (!complete || entry_.tools.empty() || definitions.empty() ||
        definitions.front().kind != DefinitionKind::tool)
      return;
    std::vector<json::Value> tools;
    for (const auto& definition : definitions) tools.push_back(definition.value);
    for (auto& warning : rules::find_idle_rules(entry_, tools)) {
      if (reported_.emplace(warning.rule.text()).second) unsent_.push_back(std::move(warning));
    }
  }

  // A warning about a missing tool has no definition to go with, so it goes with the next message.
  void check(const Passage& /*passage*/, Assessment& assessment) override {
    for (auto& warning : unsent_) assessment.notes.push_back(std::move(warning));
    unsent_.clear();
  }

 private:
  const policy::Entry& entry_;
  std::set<std::string> reported_;
  std::vector<Event> unsent_;
};

}  // namespace

std::unique_ptr<Check> make_argument_check(const policy::Entry& entry, rules::LiesUnder lies_under) {
  return std::make_unique<ArgumentCheck>(entry, std::move(lies_under));
}

std::unique_ptr<Check> make_idle_rule_check(const policy::Entry& entry) {
  return std::make_unique<IdleRuleCheck>(entry);
}

}  // namespace bulkhead::gate
