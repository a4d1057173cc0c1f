#include "host/trust/cut_passages.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/journal/launch_journal.h"
#include "host/policy_file/load.h"
#include "model/pins/canonical.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kLongestReason = 400;
constexpr size_t kDefinitionsInTitle = 3;

// One passage of one server, in every definition, client and project that has it.
struct CutPassage {
  Owner owner;
  std::string key;
  std::vector<Change> changes;
  std::set<std::string> texts;  // What is cut around it can differ.

  std::string id(const Caller& caller) const {
    return short_digest(JsonArray{has_shared_pins(owner, caller) ? "" : lock_path_of(owner, caller),
                                  owner.name, key, to_json_array(Strings(texts.begin(), texts.end()))});
  }
  bool has(const Change& change) const {
    return change.kind == ApprovalKind::passage && string_member(change.content, "key") == key;
  }
};

Result<std::vector<CutPassage>> read_cut_passages(const Caller& caller) {
  std::map<std::pair<std::string, bool>, std::map<std::string, CutPassage>> by_owner;
  std::vector<Change> changes = TRY(read_all_changes(caller));
  for (Change& change : changes) {
    if (change.kind != ApprovalKind::passage) continue;
    const std::string key = string_member(change.content, "key");
    CutPassage& passage = by_owner[{change.owner.name, change.owner.ad_hoc}]
                              .try_emplace(key, CutPassage{change.owner, key})
                              .first->second;
    passage.texts.insert(string_member(change.content, "text"));
    passage.changes.push_back(std::move(change));
  }
  std::vector<CutPassage> passages;
  if (by_owner.empty()) return passages;

  // The policy may have been edited, or the lock pulled, since a gate listed them.
  const policy::Policy policy = TRY(policy::load(caller));
  const LockContents lock(caller);
  for (auto& [name, by_key] : by_owner) {
    const Owner owner{name.first, name.second};
    if (!owner.ad_hoc && !policy::find_entry(policy, owner.name)) continue;
    const Pins pins = TRY(lock.pins_of(owner));
    for (auto& [key, passage] : by_key) {
      if (!pins.launches.empty() && !pins.restored.contains(key)) passages.push_back(std::move(passage));
    }
  }
  return passages;
}

Waiting cut_as_waiting(const CutPassage& passage, const Caller& caller) {
  const Change& first = passage.changes.front();
  std::set<std::string> definitions;
  for (const Change& change : passage.changes)
    definitions.emplace(trim(fmt::format("{} {}", string_member(change.content, "of"), change.name)));
  Waiting item{.id = passage.id(caller),
               .server = passage.owner.name,
               .ad_hoc = passage.owner.ad_hoc,
               .kind = ApprovalKind::passage,
               .subject = first.name,
               .reasons = first.reasons,
               .refused = std::ranges::any_of(passage.changes, &Change::refused),
               .since = std::ranges::min_element(passage.changes, {}, &Change::since)->since,
               .cut_from = {definitions.begin(), definitions.end()}};
  Strings named = item.cut_from;
  if (named.size() > kDefinitionsInTitle) {
    named.resize(kDefinitionsInTitle - 1);
    named.back() += fmt::format(" and {} more", definitions.size() - named.size());
  }
  item.title = "a passage is cut from " + join(named, ", ");
  for (const std::string& text : passage.texts) {
    if (!item.diff.empty()) item.diff.push_back({'@', "elsewhere"});
    for (const std::string_view line : split(text, '\n')) item.diff.push_back({'+', std::string(line)});
  }
  return item;
}

}  // namespace

Change CutOrigin::change_for(const std::string& name, const messages::SuspectPassage& passage,
                             const Strings& secrets) const {
  const auto without_secrets = [&](std::string text) {
    for (const auto& secret : secrets) text = replace_all(text, secret, "<secret>");
    return text;
  };
  Strings lines;
  const std::string text = without_secrets(passage.text);
  for (const std::string_view line : split(text, '\n')) lines.push_back(visible(line));
  Change change{owner, ApprovalKind::passage, name,
                JsonObject{{"key", visible(passage.key)},
                           {"text", join(lines, "\n")},
                           {"of", spelling(kind)},
                           {"client", client},
                           {"folder", folder}}};
  for (const std::string& reason : passage.reasons)
    change.reasons.push_back(visible(without_secrets(reason), kLongestReason));
  return change;
}

bool CutOrigin::has_made(const Change& change) const {
  return change.kind == ApprovalKind::passage && string_member(change.content, "of") == spelling(kind) &&
         string_member(change.content, "client") == client &&
         string_member(change.content, "folder") == folder;
}

Result<std::vector<Waiting>> list_cuts(const Caller& caller) {
  const std::vector<CutPassage> passages = TRY(read_cut_passages(caller));
  std::vector<Waiting> items;
  items.reserve(passages.size());
  for (const CutPassage& passage : passages) items.push_back(cut_as_waiting(passage, caller));
  std::ranges::sort(
      items, {}, [](const Waiting& item) { return std::tie(item.server, item.ad_hoc, item.title, item.id); });
  return items;
}

Result<bool> answer_cut(const Caller& caller, const std::string& id, bool restore) {
  std::vector<CutPassage> passages = TRY(read_cut_passages(caller));
  const auto passage = std::ranges::find(passages, id, [&](const CutPassage& one) { return one.id(caller); });
  if (passage == passages.end()) return false;
  const Change& first = passage->changes.front();
  TRY(journal::record(
      caller, passage->owner.name,
      {.kind = EventKind::approval,
       .verdict = restore ? Verdict::allow : Verdict::refuse,
       .subject = first.name.empty() ? string_member(first.content, "of") : first.name,
       .rule = RuleId::pin,
       .reason = fmt::format("the user {} the passage {}", restore ? "restored" : "refused", id)}));
  if (restore) {
    TRY(update_pins(passage->owner, caller, [&](Pins& pins) -> Result<> {
      pins.restored[passage->key] = first.reasons;
      return {};
    }));
    passage->changes.clear();
  }
  for (Change& change : passage->changes) change.refused = true;
  TRY(replace_changes(
      passage->owner, caller, [&](const Change& change) { return passage->has(change); },
      std::move(passage->changes)));
  return true;
}

}  // namespace bulkhead::trust
