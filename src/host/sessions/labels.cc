#include "host/sessions/labels.h"

#include <algorithm>
#include <array>

#include "host/plan/compile.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::flow {
namespace {

constexpr std::array<std::string_view, 3> kLabelNames{"private", "untrusted", "outbound"};
constexpr Labels kOfNetwork = kUntrusted | kOutbound;

Labels parse_labels(const Strings& names) {
  Labels labels = 0;
  for (size_t bit = 0; bit < kLabelNames.size(); ++bit) {
    if (std::ranges::count(names, kLabelNames[bit]) > 0) labels |= 1 << bit;
  }
  return labels;
}

bool is_beyond_loopback(const std::string& text) {
  const auto grant = net::parse_host_grant(text);
  return !grant || !net::is_loopback_host(grant->host);
}

bool is_unbounded(const policy::Entry& entry) {
  return entry.network == policy::Network::unfiltered || entry.container() != nullptr || entry.display;
}

bool has_files(const policy::Entry& entry) {
  return !entry.read.empty() || !entry.write.empty() || !entry.sockets.empty();
}

bool has_credentials(const policy::Entry& entry) {
  const auto names_one = [](const std::string& name) {
    const std::string lower = ascii_lower(name);
    return std::ranges::any_of(std::array{"token", "key", "secret", "passw", "auth", "cookie"},
                               [&](const char* word) { return lower.contains(word); });
  };
  const auto holds_one = [&](const auto& pair) { return names_one(pair.first); };
  const policy::Remote* remote = entry.remote();
  if (remote != nullptr &&
      (remote->oauth != policy::OAuthClient() || std::ranges::any_of(remote->headers, holds_one)))
    return true;
  return !entry.secrets.empty() || std::ranges::any_of(entry.env, holds_one) ||
         std::ranges::any_of(entry.pass_env, names_one);
}

// The enforced labels that a profile cannot speak for, because it describes the server without such grants.
Labels unforeseen_labels(const policy::Entry& entry, const profiles::Profile& profile) {
  if (is_unbounded(entry)) return kAllLabels;
  const profiles::Proposal& proposal = profile.proposal;
  const auto is_unforeseen = [&](const std::string& host) {
    return is_beyond_loopback(host) &&
           (proposal.hosts.empty() || (host == "*" && std::ranges::count(proposal.hosts, host) == 0));
  };
  const bool hosts = std::ranges::any_of(entry.hosts, is_unforeseen) ||
                     std::ranges::any_of(entry.private_hosts, is_unforeseen);
  const auto are_proposed = [](const Strings& paths, const Strings& proposed) {
    return std::ranges::all_of(paths,
                               [&](const auto& path) { return std::ranges::count(proposed, path) > 0; });
  };
  const bool files = !are_proposed(entry.read, proposal.read) || !are_proposed(entry.write, proposal.write) ||
                     !entry.sockets.empty();
  return (hosts ? kOfNetwork : 0) | (files ? kPrivate : 0);
}

struct Sharer {
  const policy::Entry* entry;
  std::vector<PathGrant> grants;
};

bool overlap(const PathGrant& left, const PathGrant& right) {
  return (left.writable || right.writable) &&
         (is_within(left.path, right.path) || is_within(right.path, left.path));
}

// The sharer's own labels, and those that reach it from sharers not yet visited.
Labels reachable_labels(const std::vector<Sharer>& sharers, size_t index, Labels wanted,
                        std::vector<Labels>& visited) {
  wanted = static_cast<Labels>(wanted & ~visited[index]);
  if (wanted == 0) return 0;
  visited[index] |= wanted;
  const policy::Entry& entry = *sharers[index].entry;
  const ToolLabels own = labels_of(entry, profiles::find_profile(entry), std::nullopt);
  Labels labels = own.labels & wanted;
  for (size_t other = 0; other < sharers.size() && !own.stated; ++other) {
    for (const PathGrant& ours : sharers[index].grants) {
      for (const PathGrant& theirs : sharers[other].grants) {
        if (!overlap(ours, theirs)) continue;
        labels |= reachable_labels(
            sharers, other, labels_through_path(wanted & ~labels, theirs.writable, ours.writable), visited);
      }
    }
  }
  return labels;
}

}  // namespace

Strings label_names(Labels labels) {
  Strings names;
  for (size_t bit = 0; bit < kLabelNames.size(); ++bit) {
    if (((labels >> bit) & 1) != 0) names.emplace_back(kLabelNames[bit]);
  }
  return names;
}

Labels enforced_labels(const policy::Entry& entry) {
  if (is_unbounded(entry)) return kAllLabels;
  const bool network = entry.remote() != nullptr || std::ranges::any_of(entry.hosts, is_beyond_loopback) ||
                       std::ranges::any_of(entry.private_hosts, is_beyond_loopback);
  return (network ? kOfNetwork : 0) | (has_files(entry) || has_credentials(entry) ? kPrivate : 0);
}

ToolLabels labels_of(const policy::Entry& entry, const std::optional<profiles::Profile>& profile,
                     std::optional<std::string_view> tool) {
  const policy::ToolRule rule = tool ? policy::rule_for_tool(entry, *tool) : policy::ToolRule();
  profiles::ToolFacts facts;
  if (profile) facts = tool ? profiles::tool_facts(*profile, *tool) : profiles::ToolFacts{profile->labels};
  const bool reads_only = rule.reads_only.value_or(facts.reads_only);
  if (const auto& stated = rule.labels ? rule.labels : entry.labels)
    return {parse_labels(*stated), reads_only, true};

  const Labels enforced = enforced_labels(entry);
  if (!facts.labels) return {enforced, reads_only};
  const Labels impossible = kOutbound & ~enforced;
  return {
      static_cast<Labels>((parse_labels(*facts.labels) & ~impossible) | unforeseen_labels(entry, *profile)),
      reads_only};
}

std::vector<PathGrant> path_grants(const policy::Entry& entry, const Caller& caller,
                                   std::string_view workspace) {
  std::vector<PathGrant> grants;
  for (const Strings* paths : {&entry.read, &entry.write}) {
    for (const std::string& written : *paths) {
      // An entry whose paths cannot be expanded here cannot be launched here either.
      const auto expanded = plan::expand(written, caller, workspace);
      if (!expanded) continue;
      const std::string path = join_path(caller.working_folder, *expanded);
      grants.push_back({real_path(path).value_or(path), paths == &entry.write});
    }
  }
  return grants;
}

Labels labels_through_path(Labels theirs, bool they_write, bool we_write) {
  return theirs & ((they_write ? kPrivate | kUntrusted : 0) | (we_write ? kOutbound : 0));
}

std::vector<SharedPath> shared_paths(const policy::Entry& entry, const policy::Policy& policy,
                                     const Caller& caller, std::string_view workspace) {
  const std::vector<PathGrant> own = path_grants(entry, caller, workspace);
  if (own.empty()) return {};
  std::vector<Sharer> sharers;
  for (const policy::Entry& other : policy.servers) {
    if (other.name != entry.name) sharers.push_back({&other, path_grants(other, caller, workspace)});
  }
  std::vector<SharedPath> shared;
  for (size_t index = 0; index < sharers.size(); ++index) {
    for (const PathGrant& ours : own) {
      for (const PathGrant& theirs : sharers[index].grants) {
        if (!overlap(ours, theirs)) continue;
        std::vector<Labels> visited(sharers.size());
        const Labels wanted = labels_through_path(kAllLabels, theirs.writable, ours.writable);
        shared.push_back({sharers[index].entry->name,
                          is_within(ours.path, theirs.path) ? "" : std::string(file_name(theirs.path)),
                          reachable_labels(sharers, index, wanted, visited)});
      }
    }
  }
  return shared;
}

}  // namespace bulkhead::flow
