#include "model/policy/tool_rules.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <tuple>
#include <utility>

#include "model/policy/coverage.h"
#include "model/policy/entry_proxy.h"
#include "model/policy/policy_words.h"

namespace bulkhead::policy {
namespace {

template <typename T>
void override_with(std::optional<T>& target, const std::optional<T>& value) {
  if (value) target = value;
}

// Of two equally specific rules, the one that says false wins, since it permits less.
void override_flag(std::optional<bool>& target, size_t& target_rank, std::optional<bool> value, size_t rank) {
  if (!value) return;
  target = target && rank == target_rank ? *target && *value : *value;
  target_rank = rank;
}

Strings keep_if(const Strings& items, const auto& wanted) {
  Strings kept;
  std::ranges::copy_if(items, std::back_inserter(kept), wanted);
  return kept;
}

void narrow_paths(const Entry& entry, const Narrowing& narrowing, Entry& result) {
  if (narrowing.write) {
    result.write =
        keep_if(*narrowing.write, [&](const auto& path) { return covers_path(entry, path, Access::write); });
    // A path that the tool may no longer write stays readable, unless the tool has a `read` list too.
    for (const auto& path : entry.write) {
      if (access_to(result, path) != Access::write) result.read.push_back(path);
    }
  }
  if (!narrowing.read) return;
  result.read =
      keep_if(*narrowing.read, [&](const auto& path) { return covers_path(entry, path, Access::read); });
  // A `read` inside a `write` keeps that path read-only, so it must stay.
  for (const auto& path : entry.read) {
    if (access_to(result, path) > access_to(entry, path)) result.read.push_back(path);
  }
}

}  // namespace

bool is_pattern(std::string_view text) { return text.find_first_of("*?") != std::string_view::npos; }

size_t specificity(std::string_view pattern) {
  if (!is_pattern(pattern)) return SIZE_MAX;
  return 1 + std::ranges::count_if(pattern, [](char c) { return c != '*' && c != '?'; });
}

ToolRule rule_for_tool(const Entry& entry, std::string_view tool) {
  ToolRule rule = rule_among(entry.tools, tool);
  if (entry.imposed.rules.empty()) return rule;
  if (const ToolRule imposed = imposed_rule_for_tool(entry.imposed, tool); imposed.mode > rule.mode) {
    rule.mode = imposed.mode;
    rule.pattern = imposed.pattern;
  }
  return rule;
}

ToolRule imposed_rule_for_tool(const Imposed& imposed, std::string_view tool) {
  ToolRule strictest{.mode = Mode::allow};
  for (const ImposedRules& rules : imposed.rules) {
    const ToolRule rule = rule_among(rules.tools, tool);
    if (rule.mode > strictest.mode) {
      strictest.mode = rule.mode;
      strictest.pattern = rule.pattern;
    }
    strictest.args.insert(strictest.args.end(), rule.args.begin(), rule.args.end());
  }
  return strictest;
}

ToolRule rule_among(const std::vector<ToolRule>& rules, std::string_view tool) {
  std::vector<const ToolRule*> matching;
  for (const auto& rule : rules) {
    if (glob_matches(rule.pattern, tool)) matching.push_back(&rule);
  }
  std::ranges::sort(matching, {}, [](const ToolRule* rule) {
    return std::pair(specificity(rule->pattern), std::string_view(rule->pattern));
  });

  ToolRule merged{.mode = Mode::allow};
  std::array<size_t, 4> ranks{};
  for (const ToolRule* rule : matching) {
    const size_t rank = specificity(rule->pattern);
    if (rule->mode && (rank > ranks[0] || *rule->mode > *merged.mode)) {
      merged.mode = rule->mode;
      merged.pattern = rule->pattern;
      ranks[0] = rank;
    }
    override_flag(merged.extra_args, ranks[1], rule->extra_args, rank);
    override_flag(merged.reads_only, ranks[2], rule->reads_only, rank);
    override_flag(merged.coerce, ranks[3], rule->coerce, rank);
    override_with(merged.labels, rule->labels);
    for (const auto list :
         {&Narrowing::read, &Narrowing::write, &Narrowing::hosts, &Narrowing::secrets, &Narrowing::exec}) {
      override_with(merged.narrowing.*list, rule->narrowing.*list);
    }
    merged.args.insert(merged.args.end(), rule->args.begin(), rule->args.end());
    merged.waive.insert(merged.waive.end(), rule->waive.begin(), rule->waive.end());
  }
  return merged;
}

ModeRule rule_for(const std::vector<ModeRule>& rules, std::string_view name) {
  ModeRule best;
  size_t best_rank = 0;
  for (const auto& rule : rules) {
    const size_t rank = specificity(rule.pattern);
    if (glob_matches(rule.pattern, name) && std::tie(rank, rule.mode) > std::tie(best_rank, best.mode)) {
      best = rule;
      best_rank = rank;
    }
  }
  return best;
}

std::optional<Mode> flow_mode(const std::vector<Flow>& flows, std::string_view from, std::string_view to,
                              bool for_sequence_rule) {
  std::optional<std::pair<int, Mode>> best;
  for (const Flow& flow : flows) {
    if ((!flow.rule.empty() && !for_sequence_rule) || !glob_matches(flow.from, from) ||
        !glob_matches(flow.to, to))
      continue;
    const int exact_ends = (is_pattern(flow.from) ? 0 : 1) + (is_pattern(flow.to) ? 0 : 1);
    best = std::max(best, std::optional(std::pair(exact_ends, flow.mode)));
  }
  return best ? std::optional(best->second) : std::nullopt;
}

Entry narrowed(const Entry& entry, const Narrowing& narrowing) {
  Entry result = entry;
  narrow_paths(entry, narrowing, result);
  if (narrowing.hosts) {
    for (const auto list : {&Entry::hosts, &Entry::private_hosts}) {
      result.*list =
          keep_if(*narrowing.hosts, [&](const auto& host) { return covers_host(entry.*list, host); });
    }
    result.network = Network::filtered;
  }
  if (narrowing.secrets) {
    std::erase_if(result.secrets, [&](const Secret& secret) {
      return !lists(*narrowing.secrets, secret.name) && !is_proxy_secret(secret);
    });
    // A variable that refers to a dropped secret is dropped too.
    for (const auto& secret : entry.secrets) {
      if (lists(*narrowing.secrets, secret.name)) continue;
      const std::string reference = fmt::format("${{secret:{}}}", secret.name);
      std::erase_if(result.env, [&](const auto& variable) { return variable.second.contains(reference); });
    }
  }
  if (narrowing.exec) {
    result.exec = keep_if(*narrowing.exec,
                          [&](const auto& program) { return !entry.exec || lists(*entry.exec, program); });
  }
  return result;
}

std::string_view name_of(Mode mode) { return spelling(mode); }

}  // namespace bulkhead::policy
