#include <algorithm>
#include <map>

#include "model/policy/tool_rules.h"
#include "tools/audit/audit_checks.h"

namespace bulkhead::audit {
namespace {

constexpr Rule kLeakPair{"leak-pair", Pattern::cross_server, 10, "Servers could leak data together"};

enum class Guard { none, allowed, asks, denied };

flow::Labels labels_of_server(const AuditedServer& audited, const Caller& caller) {
  const auto profile = profiles::find_profile(audited.entry);
  if (!audited.server.confined) {
    // Nothing is enforced, so only a profile can say that a process lacks a label.
    if (profile && profile->labels)
      return flow::labels_of({.labels = profile->labels}, std::nullopt, std::nullopt).labels;
    return audited.entry.remote() == nullptr ? flow::kAllLabels : flow::enforced_labels(audited.entry);
  }
  const flow::ToolLabels own = flow::labels_of(audited.entry, profile, std::nullopt);
  flow::Labels labels = own.labels;
  for (const auto& path : own.stated ? std::vector<flow::SharedPath>()
                                     : flow::shared_paths(audited.entry, *audited.policy, caller, "")) {
    if (path.subfolder.empty() || !profile) labels |= path.labels;
  }
  return labels;
}

bool share_a_session(const AuditedServer& left, const AuditedServer& right) {
  const bool only_in_policy = !left.written || !right.written;
  return only_in_policy ? left.policy == right.policy : left.server.source == right.server.source;
}

Guard guard_between(const AuditedServer& from, const AuditedServer& to) {
  if (!from.server.confined || !to.server.confined) return Guard::none;
  const auto mode = policy::flow_mode(to.policy->flows, from.entry.name, to.entry.name, false);
  return mode == policy::Mode::deny    ? Guard::denied
         : mode == policy::Mode::allow ? Guard::allowed
                                       : Guard::asks;
}

void check_destination(AuditedServer& to, const std::vector<AuditedServer>& servers) {
  std::map<Guard, Strings> sources;
  Strings untrusted;
  for (const AuditedServer& from : servers) {
    if (!share_a_session(from, to)) continue;
    if ((from.labels & flow::kUntrusted) != 0) untrusted.push_back(from.server.name);
    if ((from.labels & flow::kPrivate) != 0 && from.entry.name != to.entry.name)
      sources[guard_between(from, to)].push_back(from.server.name);
  }
  for (const auto& [guard, names] : sources) {
    const std::string path =
        fmt::format("Private data from {} can leave through {}{}", join(names, ", "), to.server.name,
                    untrusted.empty() ? "" : fmt::format(", steered by text from {}", join(untrusted, ", ")));
    if (guard == Guard::none)
      to.add(kLeakPair, Level::high, path, "Run both ends through bulkhead: `bulkhead wrap`.");
    if (guard == Guard::allowed)
      to.add(kLeakPair, Level::medium, path + "; [[flows]] allows it",
             "Remove that [[flows]] entry, or give it rule = \"sequence\".");
    if (guard == Guard::asks)
      to.add(kLeakPair, Level::low, path + "; bulkhead asks before their text crosses",
             "To rule it out, add a [[flows]] entry with mode = \"deny\".");
  }
}

}  // namespace

void check_pairs(std::vector<AuditedServer>& servers, const Caller& caller) {
  for (AuditedServer& audited : servers) {
    if (audited.runs) audited.labels = labels_of_server(audited, caller);
    audited.server.labels = flow::label_names(audited.labels);
  }
  for (AuditedServer& audited : servers) {
    if ((audited.labels & flow::kOutbound) != 0) check_destination(audited, servers);
  }
}

}  // namespace bulkhead::audit
