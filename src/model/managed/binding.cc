#include "model/managed/binding.h"

#include <algorithm>
#include <utility>

#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "model/managed/managed_refusals.h"
#include "model/policy/coverage.h"
#include "model/policy/parse_policy.h"
#include "model/policy/tool_rules.h"
#include "model/protection/protection.h"

namespace bulkhead::managed {
namespace {

using policy::Imposed;
using policy::ImposedRules;

void add_new(Strings& list, const std::string& item) {
  if (!policy::lists(list, item)) list.push_back(item);
}

std::string shown_identity(const Identity& identity) {
  if (!identity.other_code.empty())
    return fmt::format("{} could make it run other code than it names", visible(identity.other_code, 300));
  if (!identity.is.empty())
    return fmt::format("it is {}", visible(join({identity.is.begin(), identity.is.end()}, ", "), 300));
  return "only a package that npx or uvx is asked for, an image, a URL, or root's own files show what a "
         "server is";
}

Result<> check_listed(const policy::Entry& entry, const Identity& identity,
                      const policy::ManagedPolicy& managed) {
  const policy::Allowed& allow = managed.allow;
  for (const std::string& selector : managed.deny.servers) {
    if (selects(selector, entry.name, identity.may_be))
      return fail("{} denies {} ({})", source(), entry.name, selector);
  }
  if (entry.is_agent()) {
    if (!allow.agents || any_selects(*allow.agents, policy::agent_name_of(entry), {}) ||
        any_selects(*allow.agents, entry.name, {}))
      return {};
    return fail("{} does not list {} among the allowed agents", source(), entry.name);
  }
  if (!allow.servers) return {};
  if (!any_selects(*allow.servers, entry.name, identity.is))
    return fail("{} does not list {} among the allowed servers: {}", source(), entry.name,
                shown_identity(identity));
  // Such a package can run code within the allowed server.
  if (identity.has_extras && !allow.packages && !any_selects(*allow.servers, entry.name, {}))
    return fail("{} lists the allowed servers, and {} adds further packages to its own", source(),
                entry.name);
  return {};
}

Imposed gather(const policy::Entry& entry, const Identity& identity, const Findings& findings,
               const policy::ManagedPolicy& managed) {
  Imposed imposed{.is_bound = true,
                  .allowed_packages = managed.allow.packages,
                  .denied_packages = managed.deny.packages,
                  .registries = managed.allow.registries};
  if (managed.allow.hosts) imposed.rules.push_back({.hosts = managed.allow.hosts});
  for (const policy::Requirement& requirement : managed.requirements) {
    if (!any_selects(requirement.servers, entry.name, identity.may_be) ||
        any_selects(requirement.except, entry.name, identity.has_extras ? Traits() : identity.is))
      continue;
    ImposedRules& rules = imposed.rules.emplace_back(requirement.rules);
    for (Strings* patterns : {&rules.hide, &rules.protect}) {
      for (const std::string& pattern : std::exchange(*patterns, {}))
        add_new(*patterns, expand_home(pattern, findings.home));
    }
  }
  for (const policy::ManagedFlow& flow : managed.flows) {
    if (selects(flow.to, entry.name, identity.may_be))
      imposed.flows.push_back({flow.from, flow.to, flow.mode});
    if (selects(flow.from, entry.name, identity.may_be)) add_new(imposed.flow_sources, flow.from);
  }
  return imposed;
}

Result<> check_packages(const policy::Entry& entry, const Identity& identity, const Imposed& imposed) {
  for (const Release& release : identity.asks_for) TRY(check_release(release, false, imposed));
  const bool has_rules = imposed.allowed_packages || !imposed.denied_packages.empty() || imposed.registries ||
                         min_release_age_days(imposed) > 0;
  if (has_rules && !identity.own_installer.empty()) {
    return fail(
        "{} has rules for packages, which cannot be checked where {} fetches them through {}. Begin its "
        "command "
        "with npx or uvx, and start it with `bulkhead run`",
        source(), entry.name, visible(identity.own_installer));
  }
  if (imposed.registries && !identity.asks_for.empty() && entry.local() != nullptr &&
      entry.network == policy::Network::unfiltered && !entry.has_namespaces())
    return fail("{} lists the allowed registries, which isolation = \"landlock\" cannot enforce", source());
  return {};
}

Result<> check_network(const policy::Entry& entry, const Findings& findings, const Imposed& imposed) {
  if (std::ranges::none_of(imposed.rules, [](const ImposedRules& rules) { return rules.hosts.has_value(); }))
    return {};
  if (entry.network == policy::Network::unfiltered ||
      (entry.container() != nullptr && !entry.container()->allow.empty())) {
    return fail(
        "{} lists the hosts that {} may reach, which cannot be enforced with {}", source(), entry.name,
        entry.network == policy::Network::unfiltered ? "network = \"unfiltered\"" : "container_allow");
  }
  if (entry.remote() == nullptr) return {};
  const net::Url url = TRY(net::parse_url(findings.url));
  const std::string host = net::format_host_port(url.host, url.port);
  if (allows_host(imposed, host)) return {};
  return fail("{} does not list {} among the hosts that {} may reach", source(), host, entry.name);
}

// The guards of a sandbox apply only below a grant, so one that names a guarded path would uncover it.
Result<> check_paths(const policy::Entry& entry, const Findings& findings, const Imposed& imposed) {
  const auto has_guards = [](const ImposedRules& rules) {
    return !rules.hide.empty() || !rules.protect.empty();
  };
  if (entry.container() != nullptr && std::ranges::any_of(imposed.rules, has_guards) &&
      !(entry.read.empty() && entry.write.empty() && entry.container()->allow.empty()))
    return fail("{} guards some paths, which cannot be enforced for the files of a container", source());
  for (const bool writes : {false, true}) {
    for (const std::string& path : writes ? findings.writable : findings.readable) {
      if (allows_path(imposed, path, writes)) continue;
      return fail("{} does not let {} {} {}; take that out", source(), entry.name, writes ? "write" : "read",
                  visible(abbreviate_home(path, findings.home)));
    }
  }
  return {};
}

// An exception overrules a protection of the same path, and one of a folder above it. Only for the built-in
// names is the second not so.
bool may_lift(const std::string& exception, const std::string& guarded) {
  const std::string_view name = file_name(exception);
  if (glob_matches(file_name(guarded), name) || glob_matches(name, file_name(guarded))) return true;
  if (policy::is_pattern(name) && policy::is_pattern(file_name(guarded))) return true;
  // ".git/hooks" does overrule ".git".
  if (is_within(exception, as_matched({guarded}).front())) return true;
  const bool is_env_file =
      exception == ".env" ||
      (exception.starts_with(".env.") && !policy::is_pattern(exception) && !exception.contains('/'));
  return !is_env_file && std::ranges::count(plan::built_in_patterns(), exception) == 0;
}

Result<Imposed> check_and_gather(const policy::Entry& entry, const Findings& findings,
                                 const policy::ManagedPolicy& managed) {
  if (managed.trouble) return Failure(*managed.trouble);
  if (!managed.exists) return Imposed{.is_bound = true};
  policy::Entry judged = entry;
  if (policy::Remote* remote = judged.remote()) {
    if (!net::parse_url(findings.url))
      return fail("{} goes by a server's host, and that in the url of {} cannot be told", source(),
                  entry.name);
    remote->url = findings.url;
  }
  const Identity identity = identify_server(entry, findings);
  const bool is_self_check =
      findings.is_self_check && entry.local() != nullptr && !entry.is_agent() && identity.other_code.empty();
  if (!is_self_check) TRY(check_listed(entry, identity, managed));
  Imposed imposed = gather(entry, identity, findings, managed);
  TRY(check_weakenings(weakenings_of(judged, findings.has_broad_grant), entry.name, imposed));
  TRY(check_packages(entry, identity, imposed));
  TRY(check_network(entry, findings, imposed));
  TRY(check_paths(entry, findings, imposed));
  return imposed;
}

}  // namespace

std::string source() { return fmt::format("the managed policy ({})", policy::kManagedPolicyFile); }

Strings common_hosts(const Strings& granted, const Strings& allowed) {
  Strings common;
  const net::HostGrants limits = net::parse_host_grants(allowed).value_or(net::HostGrants());
  for (const std::string& text : granted) {
    const auto grant = net::parse_host_grant(text);
    if (!grant) continue;
    if (policy::covers_host(allowed, text)) {
      add_new(common, text);
      continue;
    }
    // One may have the narrower host, and the other the narrower port.
    for (const net::HostGrant& limit : limits) {
      for (net::HostGrant part : {*grant, limit}) {
        part.port = grant->port == 0 ? limit.port : grant->port;
        if (grant->covers(part) && limit.covers(part)) add_new(common, part.text());
      }
    }
  }
  return common;
}

flow::Labels labels_to_keep(const policy::Entry& own, const policy::Entry& narrowed) {
  if (has_any_host(own) && (own.hosts != narrowed.hosts || own.private_hosts != narrowed.private_hosts))
    return flow::kUntrusted | flow::kOutbound;
  return flow::enforced_labels(own) & ~flow::enforced_labels(narrowed);
}

uint64_t min_release_age_days(const Imposed& imposed) {
  uint64_t days = 0;
  for (const ImposedRules& rules : imposed.rules) days = std::max(days, rules.min_release_age_days);
  return days;
}

bool has_other_package_rules(const Imposed& before, const Imposed& now) {
  return before.allowed_packages != now.allowed_packages || before.denied_packages != now.denied_packages ||
         min_release_age_days(before) < min_release_age_days(now);
}

Result<> check_release(const Release& release, bool is_dependency, const Imposed& imposed) {
  // Until the version is known, a package is denied only if every version of it is.
  Release known{release.name, release.version.empty() ? "any" : release.version};
  if (known.version == "unknown") known.version.clear();  // It will never be known, so it may be any.
  // A digest does not hide the tag beside it.
  const Release tagged{known.name, known.version.substr(0, known.version.find('@'))};
  if (any_selects(imposed.denied_packages, known) ||
      (!tagged.version.empty() && any_selects(imposed.denied_packages, tagged)))
    return fail("{} denies the package {}", source(), visible(release.text(), 300));
  if (is_dependency || !imposed.allowed_packages || any_selects(*imposed.allowed_packages, release))
    return {};
  Strings versions = *imposed.allowed_packages;
  std::erase_if(versions,
                [&](const std::string& selector) { return !any_selects({selector}, Release{release.name}); });
  return fail("{} does not list {} among the allowed packages{}", source(), visible(release.text(), 300),
              versions.empty() ? "" : "; ask in the command for " + join(versions, " or "));
}

Result<> check_weakenings(const std::vector<Weakening>& weakenings, const std::string& name,
                          const Imposed& imposed) {
  Strings found;
  for (const Weakening& weakening : weakenings) {
    if (weakening.applies && forbids(imposed, weakening.rule.id))
      found.push_back(
          fmt::format("{}{} [{}]", weakening.key, visible(weakening.value, 200), weakening.rule.id));
  }
  if (found.empty()) return {};
  return fail("{} forbids what {} has: {}. Take that out", source(), name, join(found, ", "));
}

Result<Imposed> impose_on(const policy::Entry& entry, const Findings& findings,
                          const policy::ManagedPolicy& managed) {
  auto imposed = check_and_gather(entry, findings, managed);
  if (!imposed) imposed.error().code = kRefused;
  return imposed;
}

policy::Entry narrow(policy::Entry entry, Imposed imposed) {
  if (imposed.registries) entry.install_hosts = common_hosts(entry.install_hosts, *imposed.registries);
  std::erase_if(entry.remotes, [&](const std::string& remote) { return !allows_remote(imposed, remote); });
  for (const ImposedRules& rules : imposed.rules) {
    if (rules.hosts) {
      entry.hosts = common_hosts(entry.hosts, *rules.hosts);
      entry.private_hosts = common_hosts(entry.private_hosts, *rules.hosts);
      if (!imposed.registries) entry.install_hosts = common_hosts(entry.install_hosts, *rules.hosts);
    }
    entry.sampling = std::max(entry.sampling, rules.sampling);
    entry.elicitation = std::max(entry.elicitation, rules.elicitation);
    if (entry.local() == nullptr) continue;
    for (const std::string& pattern : rules.hide) add_new(entry.hide, pattern);
    for (const std::string& pattern : rules.protect) {
      add_new(entry.protect, pattern);
      std::erase_if(entry.unprotect,
                    [&](const std::string& exception) { return may_lift(exception, pattern); });
    }
  }
  entry.imposed = std::move(imposed);
  return entry;
}

}  // namespace bulkhead::managed
