#include "model/messages/inquiry.h"

namespace bulkhead {

Rule joined_rule(const std::vector<Rule>& rules) {
  if (rules.size() == 1) return rules.front();
  Strings names;
  names.reserve(rules.size());
  for (const Rule& rule : rules) names.emplace_back(rule.text());
  return Rule::named(join(names, ", "));
}

std::vector<Rule> split_rule(std::string_view stored) {
  std::vector<Rule> rules;
  for (const auto name : split(stored, ',')) rules.push_back(Rule::from_text(trim(name)));
  return rules;
}

}  // namespace bulkhead
