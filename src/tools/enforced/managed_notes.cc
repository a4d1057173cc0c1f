#include "tools/enforced/managed_notes.h"

#include <algorithm>

#include "host/monitor/managed_entry.h"
#include "model/managed/binding.h"
#include "model/managed/managed_summary.h"

namespace bulkhead::enforced {

void note_managed(Server& server) {
  if (!server.in_file || !server.in_force || !server.policy->policy()) return;
  const policy::Policy& policy = *server.policy->policy();
  if (!policy.managed || !policy.managed->exists) return;
  const auto imposed =
      monitor::find_imposed({policy, *server.in_file, server.policy->owner(), server.project()});
  // Any other error comes of a variable or a project that only the client has.
  if (!imposed && imposed.error().code == managed::kRefused) {
    std::erase_if(server.notes, [](const Note& note) { return note.kind == Note::Kind::cannot_start; });
    server.notes.push_back({Note::Kind::cannot_start, visible(imposed.error().message)});
  }
  if (!imposed) return;
  if (const Strings phrases = managed::summarize(*imposed); !phrases.empty())
    server.notes.push_back(
        {Note::Kind::managed, fmt::format("{} {}", managed::source(), join(phrases, "; "))});

  const std::vector<Need> before = grants_of(*server.in_force);
  server.in_force = managed::narrow(*std::move(server.in_force), *imposed);
  const std::vector<Need> left = grants_of(*server.in_force);
  for (Grant& grant : server.grants) {
    if (grant.is_in_force() && std::ranges::count(left, grant.need) == 0) grant.hold = Hold::managed;
  }
  for (const Need& part : left) {
    if (std::ranges::count(before, part) == 0) server.grants.push_back({part, Hold::approved});
  }
}

}  // namespace bulkhead::enforced
