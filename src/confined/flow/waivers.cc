#include "confined/flow/waivers.h"

#include <algorithm>

#include "confined/inspect/scanner.h"
#include "lib/toml/toml_values.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::flow {

bool is_waived(const policy::Entry& entry, std::string_view tool, const Rule& rule) {
  const Strings waived = policy::rule_for_tool(entry, tool).waive;
  return std::ranges::count(waived, rule.text()) > 0;
}

Fix waiver_advice(const policy::Entry& entry, std::string_view tool, const Rule& rule) {
  return fix::Waive{entry.name, std::string(tool), std::string(rule.text())};
}

Result<> check_waivers(const policy::Entry& entry) {
  for (const policy::ToolRule& tool : entry.tools) {
    for (const std::string& rule : tool.waive) {
      Strings known = inspect::rule_ids();
      for (const auto id : {RuleId::credential, RuleId::look_alike, RuleId::collision})
        known.emplace_back(spelling(id));
      if (std::ranges::count(known, rule) > 0) continue;
      const auto nearest = nearest_word(rule, known);
      return fail_usage("{} names the unknown rule \"{}\". {}",
                        toml_text::dotted_key({"servers", entry.name, "tools", tool.pattern, "waive"}),
                        visible(rule),
                        nearest ? fmt::format("Did you mean \"{}\"?", *nearest)
                                : "The rules are " + join(known, ", ") + ".");
    }
  }
  return {};
}

}  // namespace bulkhead::flow
