#include "host/trust/pending_changes.h"

#include <algorithm>

#include "lib/base/files.h"
#include "lib/store/stored.h"
#include "model/pins/canonical.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostChanges = 2000;

std::string changes_folder(bool ad_hoc, const Caller& caller) {
  return fmt::format(
      "{}/trust/waiting/{}", caller.folders.state,
      ad_hoc ? "ad-hoc" : short_digest(Json(real_path(caller.policy_file).value_or(caller.policy_file))));
}

store::File changes_file(const Owner& owner, const Caller& caller) {
  store::File local{.path = fmt::format("{}/{}.json", changes_folder(owner.ad_hoc, caller), owner.name)};
  return owner.ad_hoc ? local : store::shareable(caller.folders, "changes/" + owner.name, local);
}

std::vector<Change> changes_from_json(const Owner& owner, const Json& file) {
  std::vector<Change> changes;
  for (const Json& item : array_member(file, "changes")) {
    const auto kind = from_spelling<ApprovalKind>(string_member(item, "kind"));
    if (!kind || kind == ApprovalKind::question) continue;
    changes.push_back({owner, *kind, string_member(item, "name"), member(item, "content"),
                       strings_member(item, "reasons"), bool_member(item, "refused"),
                       integer_member(item, "since")});
  }
  return changes;
}

Json change_to_json(const Change& change) {
  return JsonObject{{"kind", spelling(change.kind)}, {"name", change.name},
                    {"content", change.content},     {"reasons", to_json_array(change.reasons)},
                    {"refused", change.refused},     {"since", change.since}};
}

}  // namespace

std::string id_of(const Change& change, const Caller& caller) {
  const Json& definition = member(change.content, "definition");
  const store::File file = changes_file(change.owner, caller);
  return short_digest(JsonArray{file.is_shared() ? file.name : file.path, spelling(change.kind), change.name,
                                definition.is_null() ? change.content : definition,
                                member(change.content, "accepted_findings")});
}

Result<std::vector<Change>> read_changes(const Owner& owner, const Caller& caller) {
  const Json file = TRY(store::read(changes_file(owner, caller)));
  return changes_from_json(owner, file);
}

Result<std::vector<Change>> read_all_changes(const Caller& caller) {
  std::vector<Change> all;
  for (const bool ad_hoc : {false, true}) {
    const auto folder = store::shareable(caller.folders, "changes", {.path = changes_folder(ad_hoc, caller)});
    if (ad_hoc && folder.is_shared()) continue;  // No replica runs one.
    const Strings names = TRY(store::list(folder));
    for (const auto& name : names) {
      auto changes = TRY(read_changes({name, ad_hoc}, caller));
      std::ranges::move(changes, std::back_inserter(all));
    }
  }
  return all;
}

Result<> replace_changes(const Owner& owner, const Caller& caller,
                         const std::function<bool(const Change&)>& outdated, std::vector<Change> changes) {
  const store::File file = changes_file(owner, caller);
  // The usual launch changes nothing, and must not queue for a lock that all users share.
  if (changes.empty() && std::ranges::none_of(TRY(read_changes(owner, caller)), outdated)) return {};
  return store::update(file, [&](JsonObject& stored) -> Result<> {
    JsonArray kept;
    std::map<std::string, const Change*> earlier;
    const auto known = changes_from_json(owner, stored);
    for (const Change& change : known) {
      earlier.emplace(id_of(change, caller), &change);
      if (!outdated(change)) kept.push_back(change_to_json(change));
    }
    for (Change& change : changes) {
      const auto same = earlier.find(id_of(change, caller));
      change.since = same == earlier.end() ? unix_milliseconds() : same->second->since;
      change.refused |= same != earlier.end() && same->second->refused;
      kept.push_back(change_to_json(change));
    }
    if (kept.size() > kMostChanges) kept.erase(kept.begin(), kept.end() - kMostChanges);
    stored["changes"] = std::move(kept);
    return {};
  });
}

}  // namespace bulkhead::trust
