#include "host/sessions/shared_paths.h"

#include "host/plan/compile.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::flow {
namespace {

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
