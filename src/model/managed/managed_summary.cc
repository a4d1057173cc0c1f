#include "model/managed/managed_summary.h"

#include "model/managed/binding.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::managed {
namespace {

void add_list(std::string_view title, const Strings& items, Strings& phrases) {
  if (!items.empty()) phrases.push_back(fmt::format("{} {}", title, join(items, ", ")));
}

void add_mode(policy::Mode mode, const std::string& what, Strings& phrases) {
  if (mode != policy::Mode::allow)
    phrases.push_back((mode == policy::Mode::deny ? "denies " : "asks about ") + what);
}

void add_rules(const policy::ImposedRules& rules, Strings& phrases) {
  if (rules.hosts)
    phrases.push_back(rules.hosts->empty() ? "allows no host"
                                           : "allows only the hosts " + join(*rules.hosts, ", "));
  add_list("forbids", rules.forbid, phrases);
  add_list("hides", rules.hide, phrases);
  add_list("protects", rules.protect, phrases);
  for (const policy::ToolRule& tool : rules.tools) {
    add_mode(tool.mode.value_or(policy::Mode::allow), "the tool " + tool.pattern, phrases);
    for (const policy::ArgumentRule& argument : tool.args)
      phrases.push_back(fmt::format("limits the argument {} of {}", argument.name, tool.pattern));
  }
  for (const policy::ModeRule& rule : rules.resources)
    add_mode(rule.mode, "the resource " + rule.pattern, phrases);
  for (const policy::ModeRule& rule : rules.prompts)
    add_mode(rule.mode, "the prompt " + rule.pattern, phrases);
  add_mode(rules.sampling, "sampling", phrases);
  add_mode(rules.elicitation, "elicitation", phrases);
}

}  // namespace

Strings summarize(const policy::Imposed& imposed) {
  Strings phrases;
  for (const policy::ImposedRules& rules : imposed.rules) add_rules(rules, phrases);
  for (const policy::Flow& flow : imposed.flows) add_mode(flow.mode, "flows from " + flow.from, phrases);
  if (const uint64_t days = min_release_age_days(imposed); days > 0)
    phrases.push_back(fmt::format("wants packages at least {} days old", days));
  if (imposed.allowed_packages || !imposed.denied_packages.empty()) phrases.emplace_back("limits packages");
  add_list("allows installs only from", imposed.registries.value_or(Strings()), phrases);
  for (std::string& phrase : phrases) phrase = visible(phrase, 500);
  return phrases;
}

}  // namespace bulkhead::managed
