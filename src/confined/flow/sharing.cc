#include "confined/flow/sharing.h"

#include <algorithm>

#include "lib/base/paths.h"

namespace bulkhead::flow {
namespace {

Strings path_and_parents(std::string path) {
  Strings paths{path};
  while (path.size() > 1) paths.push_back(path = parent_path(path));
  return paths;
}

bool reaches(const State& state, const Member& other, const std::string& path, bool by_writing) {
  const auto has = [&](Subject subject, const std::string& at) {
    return state.contains(other.facts, state.print(subject, at));
  };
  const Subject granted = by_writing ? Subject::path_written : Subject::path_read;
  return has(by_writing ? Subject::path_above_written : Subject::path_above_read, path) ||
         std::ranges::any_of(path_and_parents(path), [&](const std::string& at) { return has(granted, at); });
}

void publish_labels(const State& state, size_t member, const policy::Entry& entry, const FlowPolicy& rules,
                    const std::vector<SharedPath>& shared) {
  const ToolLabels own = labels_of(entry, rules.profile, std::nullopt);
  Labels labels = own.labels;
  if (!own.stated) {
    labels |= rules.also;
    for (const SharedPath& path : shared) labels |= path.labels;
  }
  if ((labels & ~state.header().members[member].labels.fetch_or(labels)) != 0) ++state.header().changes;
}

}  // namespace

void announce(const State& state, size_t member, const policy::Entry& entry, const FlowPolicy& rules) {
  PrintSet& facts = state.header().members[member].facts;
  for (const PathGrant& grant : rules.grants) {
    state.add(facts, state.print(grant.writable ? Subject::path_written : Subject::path_read, grant.path),
              kFactTables);
    for (const std::string& path : path_and_parents(grant.path)) {
      state.add(facts,
                state.print(grant.writable ? Subject::path_above_written : Subject::path_above_read, path),
                kFactTables);
    }
  }
  publish_labels(state, member, entry, rules, rules.shared);
  ++state.header().changes;
}

std::vector<SharedPath> shared_in_session(const State& state, size_t member, const policy::Entry& entry,
                                          const FlowPolicy& rules) {
  std::vector<SharedPath> shared = rules.shared;
  for (const Member& other : state.members()) {
    const std::string name = State::name_of(other);
    const bool known = std::ranges::count(rules.shared, name, &SharedPath::with) > 0;
    if (known || &other == &state.header().members[member]) continue;
    for (const PathGrant& ours : rules.grants) {
      const bool they_write = reaches(state, other, ours.path, true);
      if (they_write || (ours.writable && reaches(state, other, ours.path, false))) {
        shared.push_back({name, "", labels_through_path(other.labels, they_write, ours.writable)});
      }
    }
  }
  publish_labels(state, member, entry, rules, shared);
  return shared;
}

}  // namespace bulkhead::flow
