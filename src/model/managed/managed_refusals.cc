#include "model/managed/managed_refusals.h"

#include <algorithm>

#include "lib/base/overloaded.h"
#include "lib/base/paths.h"
#include "lib/git/git_remote.h"
#include "lib/net/host_grant.h"
#include "model/managed/binding.h"
#include "model/policy/coverage.h"
#include "model/protection/protection.h"

namespace bulkhead::managed {
namespace {

bool lifts_guard(const policy::Imposed& imposed, const fix::Unprotect& fix) {
  if (fix.origin == fix::Unprotect::Origin::built_in)
    return forbids(imposed, "unprotected-files") ||
           narrow({.unprotect = {fix.pattern}}, imposed).unprotect.empty();
  return !allows_path(imposed, join_path("/", fix.pattern), true);
}

bool is_undone(const policy::Imposed& imposed, const fix::EditEntry& fix) {
  switch (fix.edit) {
    using enum fix::EditEntry::Edit;
    case add_method:
    case add_extension_methods:
      return forbids(imposed, "extra-methods");
    case allow_extra_args:
      return forbids(imposed, "extra-arguments");
    case set_to_ask:
      return std::ranges::any_of(imposed.rules, [&](const policy::ImposedRules& rules) {
        return (fix.key == spelling(RuleId::sampling) ? rules.sampling : rules.elicitation) ==
               policy::Mode::deny;
      });
    default:
      return false;
  }
}

}  // namespace

Strings as_matched(Strings patterns) {
  for (std::string& pattern : patterns) {
    if (pattern.starts_with("**/")) pattern.erase(0, 3);
    pattern = fold_path(pattern).substr(pattern.starts_with('/') ? 0 : 1);
  }
  return patterns;
}

bool forbids(const policy::Imposed& imposed, std::string_view weakening) {
  return std::ranges::any_of(imposed.rules, [&](const policy::ImposedRules& rules) {
    return policy::lists(rules.forbid, weakening) || policy::lists(rules.forbid, "*");
  });
}

bool allows_host(const policy::Imposed& imposed, const std::string& grant) {
  return std::ranges::all_of(imposed.rules, [&](const policy::ImposedRules& rules) {
    return !rules.hosts || policy::covers_host(*rules.hosts, grant);
  });
}

// A remote is reached over ssh or https as the user's git prefers, so its port does not count.
bool allows_remote(const policy::Imposed& imposed, const std::string& remote) {
  const auto parsed = git::parse_remote(remote);
  if (!parsed) return false;
  return parsed->host.empty() || std::ranges::all_of(imposed.rules, [&](const policy::ImposedRules& rules) {
           return !rules.hosts ||
                  net::grants_host(net::parse_host_grants(*rules.hosts).value_or(net::HostGrants()),
                                   net::normal_host(parsed->host).value_or(""));
         });
}

bool allows_path(const policy::Imposed& imposed, std::string_view absolute, bool writes) {
  const std::string folded = fold_path(absolute);
  for (const policy::ImposedRules& rules : imposed.rules) {
    const plan::Protection guards{.protect = writes ? as_matched(rules.protect) : Strings(),
                                  .hide = as_matched(rules.hide)};
    for (std::string path = folded; path != "/"; path = parent_path(path)) {
      const auto standing = plan::own_standing(guards, path);
      if (standing && !plan::is_built_in(guards, *standing)) return false;
    }
  }
  return true;
}

bool allows(const policy::Imposed& imposed, const Need& need) {
  if (need.key == GrantKey::private_hosts && forbids(imposed, "private-hosts")) return false;
  if (need.key == GrantKey::sockets && forbids(imposed, "socket-grant")) return false;
  if (need.key == GrantKey::remotes) return imposed.rules.empty() || allows_remote(imposed, need.target);
  if (need.is_host()) return allows_host(imposed, need.target);
  return !need.target.starts_with('/') || allows_path(imposed, need.target, need.key == GrantKey::write);
}

Event as_managed(Event event, std::string_view why) {
  if (event.reason.ends_with('.')) event.reason.pop_back();
  event.reason += fmt::format("{}{} {}", event.reason.empty() ? "" : ", and ", source(), why);
  event.rule = RuleId::managed;
  event.fix = fix::ByHand::ask_administrator;
  return event;
}

Event attributed(Event event, const policy::Imposed& imposed) {
  if (imposed.rules.empty()) return event;
  const bool is_futile =
      std::visit(Overloaded{[&](const fix::Allow& fix) { return !allows(imposed, fix.need); },
                            [&](const fix::Unprotect& fix) { return lifts_guard(imposed, fix); },
                            [&](const fix::EditEntry& fix) { return is_undone(imposed, fix); },
                            [&](const fix::Waive& /*fix*/) { return forbids(imposed, "waiver"); },
                            [](const auto& /*fix*/) { return false; }},
                 event.fix);
  return is_futile ? as_managed(std::move(event), "does not let that be allowed") : event;
}

}  // namespace bulkhead::managed
