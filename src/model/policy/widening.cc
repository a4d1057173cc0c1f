#include "model/policy/widening.h"

#include <algorithm>
#include <tuple>

#include "model/policy/coverage.h"
#include "model/policy/read_entry.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

using ModeRules = std::vector<ModeRule>;

bool covers_hosts(const Strings& grants, const Strings& hosts) {
  return std::ranges::all_of(hosts, [&](const auto& host) { return covers_host(grants, host); });
}

// For a list where unset means anything.
bool keeps_within(const std::optional<Strings>& approved, const std::optional<Strings>& now) {
  return !approved || (now && lists_all(*approved, *now));
}

bool keeps_labels(const std::optional<Strings>& approved, const std::optional<Strings>& now) {
  return approved.has_value() == now.has_value() && (!now || lists_all(*now, *approved));
}

bool keeps_paths(const Entry& approved, const Entry& now, const Strings& paths, Access access) {
  return std::ranges::all_of(paths, [&](const auto& path) { return covers_path(approved, path, access); }) &&
         // Dropping a read-only island from a writable grant widens.
         std::ranges::all_of(approved.read, [&](const auto& path) {
           return access == Access::write || lists(now.write, path) ||
                  access_to(now, path) <= access_to(approved, path);
         });
}

bool keeps_secrets(const Entry& approved, const Entry& now) {
  for (const Secret& secret : now.secrets) {
    const auto old = std::ranges::find(approved.secrets, secret.name, &Secret::name);
    if (old == approved.secrets.end() || !covers_hosts(old->hosts, secret.hosts)) return false;
    if (secret.hosts.empty() != old->hosts.empty()) return false;
    Secret alike = secret;
    alike.hosts = old->hosts;
    if (alike != *old) return false;
  }
  // The file behind a secret is hidden only while the policy names it.
  return std::ranges::all_of(approved.secrets, [&](const Secret& old) {
    return !old.from.starts_with("file:") || (now.read.empty() && now.write.empty()) ||
           std::ranges::count(now.secrets, old.from, &Secret::from) > 0;
  });
}

bool keeps_limits(const Limits& approved, const Limits& now) {
  const auto within = [](uint64_t limit, uint64_t value) {
    return limit == 0 || (value != 0 && value <= limit);
  };
  return std::ranges::all_of(
      std::initializer_list<uint64_t Limits::*>{&Limits::memory, &Limits::processes, &Limits::tmp,
                                                &Limits::message, &Limits::call_seconds,
                                                &Limits::calls_per_minute},
      [&](auto limit) { return within(approved.*limit, now.*limit); });
}

bool keeps_oauth(const OAuthClient& approved, OAuthClient now) {
  if (!lists_all(approved.scopes, now.scopes) || approved.scopes.empty() != now.scopes.empty()) return false;
  now.scopes = approved.scopes;
  return now == approved;
}

bool may_overlap(std::string_view left, std::string_view right) {
  const auto head = [](std::string_view text) { return text.substr(0, text.find_first_of("*?")); };
  const auto tail = [](std::string_view text) { return text.substr(text.find_last_of("*?") + 1); };
  return (head(left).starts_with(head(right)) || head(right).starts_with(head(left))) &&
         (tail(left).ends_with(tail(right)) || tail(right).ends_with(tail(left)));
}

struct RankedRule {
  std::string pattern;
  size_t rank;
  Mode mode;
};

std::vector<RankedRule> ranked_patterns(const ModeRules& rules, Mode fallback) {
  std::vector<RankedRule> ranked{{"*", 0, fallback}};
  for (const auto& rule : rules) {
    if (is_pattern(rule.pattern)) ranked.push_back({rule.pattern, specificity(rule.pattern), rule.mode});
  }
  return ranked;
}

// Whether `winner` cannot decide any name that `pattern` matches too.
bool is_overruled(const RankedRule& winner, const std::string& pattern,
                  const std::vector<RankedRule>& rules) {
  return std::ranges::any_of(rules, [&](const RankedRule& rule) {
    return (rule.pattern == pattern || rule.pattern == "*") &&
           std::tie(rule.rank, rule.mode) > std::tie(winner.rank, winner.mode);
  });
}

// Exact names are simply looked up. Any other name is decided by one pattern before and one now: no pair
// that could decide the same name may loosen its mode.
bool keeps_modes(const ModeRules& approved, const ModeRules& now, Mode fallback = Mode::allow) {
  const auto mode_of = [&](const ModeRules& rules, const std::string& name) {
    const bool matched =
        std::ranges::any_of(rules, [&](const auto& rule) { return glob_matches(rule.pattern, name); });
    return matched ? rule_for(rules, name).mode : fallback;
  };
  for (const ModeRules* rules : {&approved, &now}) {
    for (const auto& rule : *rules) {
      if (!is_pattern(rule.pattern) && mode_of(now, rule.pattern) < mode_of(approved, rule.pattern))
        return false;
    }
  }
  const auto old_rules = ranked_patterns(approved, fallback);
  const auto new_rules = ranked_patterns(now, fallback);
  for (const auto& old_rule : old_rules) {
    for (const auto& new_rule : new_rules) {
      if (new_rule.mode < old_rule.mode && may_overlap(old_rule.pattern, new_rule.pattern) &&
          !is_overruled(old_rule, new_rule.pattern, old_rules) &&
          !is_overruled(new_rule, old_rule.pattern, new_rules)) {
        return false;
      }
    }
  }
  return true;
}

ModeRules tool_modes(const Entry& entry) {
  ModeRules rules;
  for (const auto& rule : entry.tools) {
    if (rule.mode) rules.push_back({rule.pattern, *rule.mode});
  }
  return rules;
}

// A flag that permits when true is ordered as modes are, with unset in between.
bool keeps_flag(const Entry& approved, const Entry& now, std::optional<bool> ToolRule::* flag) {
  const auto as_modes = [&](const Entry& entry) {
    ModeRules rules;
    for (const auto& rule : entry.tools) {
      if (rule.*flag) rules.push_back({rule.pattern, *(rule.*flag) ? Mode::allow : Mode::deny});
    }
    return rules;
  };
  return keeps_modes(as_modes(approved), as_modes(now), Mode::ask);
}

bool keeps_argument(const ArgumentRule& approved, const ArgumentRule& now) {
  return approved.name == now.name && keeps_within(approved.one_of, now.one_of) &&
         keeps_within(approved.under, now.under) && keeps_within(approved.url_hosts, now.url_hosts) &&
         (!approved.matches || approved.matches == now.matches) && now.no_shell >= approved.no_shell &&
         now.max_length.value_or(UINT64_MAX) <= approved.max_length.value_or(UINT64_MAX);
}

ToolRule written_rule(const Entry& entry, const std::string& pattern) {
  const auto found = std::ranges::find(entry.tools, pattern, &ToolRule::pattern);
  return found == entry.tools.end() ? ToolRule{} : *found;
}

bool keeps_tool_rule(const Entry& approved, const Entry& now, const std::string& pattern) {
  const ToolRule old_rule = written_rule(approved, pattern);
  const ToolRule new_rule = written_rule(now, pattern);
  for (const auto& old_argument : old_rule.args) {
    if (old_argument == ArgumentRule{.name = old_argument.name}) continue;
    if (std::ranges::none_of(new_rule.args,
                             [&](const auto& rule) { return keeps_argument(old_argument, rule); })) {
      return false;
    }
  }
  for (const auto list :
       {&Narrowing::read, &Narrowing::write, &Narrowing::hosts, &Narrowing::secrets, &Narrowing::exec}) {
    if (!keeps_within(old_rule.narrowing.*list, new_rule.narrowing.*list)) return false;
    // A new list may take the place of a broader pattern's stricter one.
    if (!(old_rule.narrowing.*list) && new_rule.narrowing.*list &&
        !std::ranges::all_of(approved.tools, [&](const ToolRule& other) {
          return !may_overlap(other.pattern, pattern) ||
                 keeps_within(other.narrowing.*list, new_rule.narrowing.*list);
        })) {
      return false;
    }
  }
  return lists_all(old_rule.waive, new_rule.waive) && keeps_labels(old_rule.labels, new_rule.labels);
}

bool keeps_tools(const Entry& approved, const Entry& now) {
  for (const Entry* entry : {&approved, &now}) {
    for (const auto& rule : entry->tools) {
      if (!keeps_tool_rule(approved, now, rule.pattern)) return false;
    }
  }
  return keeps_modes(tool_modes(approved), tool_modes(now)) &&
         keeps_flag(approved, now, &ToolRule::extra_args) && keeps_flag(approved, now, &ToolRule::reads_only);
}

}  // namespace

Strings widenings(const Entry& approved, const Entry& now) {
  const bool had_any_host = approved.network == Network::unfiltered;
  const std::initializer_list<std::pair<std::string_view, bool>> kept = {
      {"command", approved.command() == now.command()},
      {"cwd", approved.cwd() == now.cwd()},
      {"url", remote_of(approved).url == remote_of(now).url},
      {"transport", remote_of(approved).transport == remote_of(now).transport},
      {"headers", remote_of(approved).headers == remote_of(now).headers},
      {"oauth", keeps_oauth(remote_of(approved).oauth, remote_of(now).oauth)},
      {"profile", approved.profile == now.profile},
      {"read", keeps_paths(approved, now, now.read, Access::read)},
      {"write", keeps_paths(approved, now, now.write, Access::write)},
      {"hide", lists_all(now.hide, approved.hide)},
      {"protect", lists_all(now.protect, approved.protect)},
      {"unprotect", lists_all(approved.unprotect, now.unprotect)},
      {"sockets", lists_all(approved.sockets, now.sockets)},
      {"hosts", had_any_host || covers_hosts(approved.hosts, now.hosts)},
      {"private_hosts", had_any_host || covers_hosts(approved.private_hosts, now.private_hosts)},
      {"env", approved.env == now.env},  // Dropping READ_ONLY=1 is no narrowing.
      {"pass_env", lists_all(approved.pass_env, now.pass_env)},
      {"secrets", keeps_secrets(approved, now)},
      {"exec", keeps_within(approved.exec, now.exec)},
      {"limits", keeps_limits(approved.limits, now.limits)},
      {"fresh", now.fresh >= approved.fresh},
      {"isolation", isolation_index(now) == isolation_index(approved) ||
                        (isolation_index(approved) == 1 && isolation_index(now) == 0)},
      {"network", now.network <= approved.network},
      {"container_allow", lists_all(container_allow_of(approved), container_allow_of(now))},
      {"display", now.display <= approved.display},
      {"dev", now.dev <= approved.dev},
      {"inspect", now.inspect >= approved.inspect},
      {"pin", now.pin >= approved.pin},
      {"tools", keeps_tools(approved, now)},
      {"resources", keeps_modes(approved.resources, now.resources)},
      {"prompts", keeps_modes(approved.prompts, now.prompts)},
      {"sampling", now.sampling >= approved.sampling},
      {"elicitation", now.elicitation >= approved.elicitation},
      {"methods", lists_all(approved.methods, now.methods)},
      {"flagged_results", now.flagged_results >= approved.flagged_results},
      {"labels", keeps_labels(approved.labels, now.labels)},
  };
  Strings keys;
  for (const auto& [key, is_kept] : kept) {
    if (!is_kept) keys.emplace_back(key);
  }
  return keys;
}

}  // namespace bulkhead::policy
