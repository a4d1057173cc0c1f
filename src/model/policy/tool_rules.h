#pragma once

#include <string_view>
#include <vector>

#include "model/policy/policy.h"

// What an entry says of one tool, resource or prompt. The order of rules in the file never matters.
namespace bulkhead::policy {

// All matching rules as one. A setting comes from the most specific rule that has it (the exact name, then
// the pattern with most literal characters; of equals, the narrowest mode). Argument rules and waivers add
// up, so `args` may hold several rules for one argument, and all must pass.
// `mode` is always set, and `pattern` is that of the rule that gave it, or empty.
ToolRule rule_among(const std::vector<ToolRule>& rules, std::string_view tool);

// The same for the entry's rules, with no wider a mode than the managed policy leaves it.
ToolRule rule_for_tool(const Entry& entry, std::string_view tool);

// The managed policy's strictest mode, and all of its argument rules.
ToolRule imposed_rule_for_tool(const Imposed& imposed, std::string_view tool);

// For entry.resources or entry.prompts; allow with an empty pattern when none matches.
ModeRule rule_for(const std::vector<ModeRule>& rules, std::string_view name);

// What [[flows]] say of data from one server to another, if anything: the narrowest mode of the entries
// with the most exact ends. Entries with rule = "sequence" count only for that rule.
std::optional<Mode> flow_mode(const std::vector<Flow>& flows, std::string_view from, std::string_view to,
                              bool for_sequence_rule);

// Of two patterns that match one name, the higher decides. An exact name is above every pattern.
size_t specificity(std::string_view pattern);
bool is_pattern(std::string_view text);

// The entry with only those of its grants that `narrowing` keeps. Never permits more than `entry`.
Entry narrowed(const Entry& entry, const Narrowing& narrowing);

std::string_view name_of(Mode mode);

}  // namespace bulkhead::policy
