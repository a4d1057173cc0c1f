#include "host/trust/waiting.h"

#include <algorithm>
#include <tuple>

#include "host/journal/launch_journal.h"
#include "host/policy_file/load.h"
#include "host/trust/cut_passages.h"
#include "host/trust/pending_changes.h"
#include "host/trust/pinned_launch.h"
#include "host/trust/question_store.h"
#include "host/trust/variants.h"
#include "model/pins/canonical.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostAdHocLaunches = 16;

Failure no_longer_waits(const std::string& id) {
  return fail(
      "nothing waits under the ID {}: it has been answered, has expired, or has changed since it was "
      "shown; `bulkhead approve` shows what waits now",
      visible(id, 40));
}

// The pin that accepting `now` would replace, if any.
PinnedLaunch* replaced_launch(Pins& pins, const Owner& owner, const PinnedLaunch& now) {
  const auto same = std::ranges::find(pins.launches, now.entry, &PinnedLaunch::entry);
  if (same != pins.launches.end()) return &*same;
  return owner.ad_hoc || pins.launches.empty() ? nullptr : &pins.launches.front();
}

void pin_launch(Pins& pins, const Owner& owner, PinnedLaunch now) {
  if (PinnedLaunch* replaced = replaced_launch(pins, owner, now)) {
    *replaced = carried_over(*replaced, std::move(now));
    return;
  }
  for (const PinnedLaunch& other : pins.launches) {
    if (same_command(other.entry, now.entry)) now.package = other.package;
  }
  if (pins.launches.size() >= kMostAdHocLaunches) pins.launches.erase(pins.launches.begin());
  pins.launches.push_back(std::move(now));
}

Result<> pin_change(Pins& pins, const Change& change) {
  if (!is_about_launch(change.kind)) {
    return approve_variant(pins.definitions[std::string(spelling(change.kind))][change.name],
                           variant_from_json(change.content));
  }
  const PinnedLaunch now = launch_from_json(change.content);
  if (change.kind == ApprovalKind::launch) {
    pin_launch(pins, change.owner, now);
    return {};
  }
  for (PinnedLaunch& launch : pins.launches) {
    if (same_command(launch.entry, now.entry)) launch.package = now.package;
  }
  return {};
}

// The policy may have been edited, or the lock pulled, since the change was noted. Whether a definition has
// been approved meanwhile is left to drop_approved.
bool still_waits(const Change& change, const policy::Policy& policy, const Pins& pins, const Caller& caller) {
  const policy::Entry* entry = policy::listed_entry(policy, change.owner.name);
  if (!change.owner.ad_hoc && entry == nullptr) return false;
  if (!is_about_launch(change.kind)) return !pins.launches.empty();
  const PinnedLaunch now = launch_from_json(change.content);
  if (!change.owner.ad_hoc && pinned_entry(*entry) != now.entry) return false;
  return std::ranges::none_of(pins.launches, [&](const PinnedLaunch& pinned) {
    if (change.kind == ApprovalKind::package) return pinned.package == now.package;
    const auto found = objections(pinned, now, caller);
    return found && found->empty();
  });
}

struct Pending {
  Change change;
  std::string id;
};

struct Survey {
  policy::Policy policy;
  std::vector<Pending> pending;
  std::map<std::pair<std::string, bool>, Pins> pins;

  Pins& pins_of(const Owner& owner) { return pins[{owner.name, owner.ad_hoc}]; }
};

Result<> drop_approved(Survey& survey) {
  std::vector<Variant> seen;
  seen.reserve(survey.pending.size());
  std::vector<Comparison> comparisons;
  for (const auto& [change, id] : survey.pending) {
    seen.push_back(variant_from_json(change.content));
    comparisons.push_back(
        {&variants_of(survey.pins_of(change.owner), spelling(change.kind), change.name), &seen.back()});
  }
  const std::vector<bool> approved = TRY(are_approved(comparisons));
  std::vector<Pending> rest;
  for (size_t at = 0; at < approved.size(); ++at) {
    if (is_about_launch(survey.pending[at].change.kind) || !approved[at])
      rest.push_back(std::move(survey.pending[at]));
  }
  survey.pending = std::move(rest);
  return {};
}

Result<Survey> survey_changes(const Caller& caller) {
  Survey survey{TRY(policy::load(caller))};
  auto changes = TRY(read_all_changes(caller));
  const LockContents lock(caller);
  for (Change& change : changes) {
    if (change.kind == ApprovalKind::passage) continue;
    if (!survey.pins.contains({change.owner.name, change.owner.ad_hoc})) {
      survey.pins_of(change.owner) = TRY(lock.pins_of(change.owner));
    }
    if (!still_waits(change, survey.policy, survey.pins_of(change.owner), caller)) continue;
    std::string id = id_of(change, caller);
    survey.pending.push_back({std::move(change), std::move(id)});
  }
  TRY(drop_approved(survey));
  return survey;
}

std::string launch_outline(const PinnedLaunch& launch) {
  JsonObject fields = launch.entry.is_object() ? launch.entry.get_object() : JsonObject();
  Strings words;
  for (const auto& word : strings_member(launch.entry, "command")) words.push_back(shell_quote(word));
  fields.erase("command");
  std::string text = words.empty() ? "" : outline(JsonObject{{"command", join(words, " ")}});
  if (!fields.empty()) text += outline(canonical(fields));
  for (const auto& [written, targets] : launch.links) {
    for (const auto& target : targets)
      text += fmt::format("link: {} -> {}\n", visible(written), visible(target));
  }
  for (const auto& [path, digest] : launch.code)
    text += fmt::format("code: {} ({})\n", visible(path), digest.substr(0, 24));
  return text;
}

void show_launch(const Change& change, Pins& pins, Waiting& item) {
  const PinnedLaunch now = launch_from_json(change.content);
  const PinnedLaunch* before = replaced_launch(pins, change.owner, now);
  const PinnedLaunch after = before == nullptr ? now : carried_over(*before, now);
  if (before == nullptr && !pins.launches.empty()) before = &pins.launches.back();
  item.title = before == nullptr ? "first launch" : "its launch changed";
  item.diff = diff_lines(before == nullptr ? "" : launch_outline(*before), launch_outline(after));
}

void show_definition(const Change& change, const Pins& pins, Waiting& item) {
  const Variant now = variant_from_json(change.content);
  const Variant* before = nearest_variant(variants_of(pins, spelling(change.kind), change.name), now);
  // What the scanner has flagged since it was pinned is shown whole.
  const bool is_unchanged = before != nullptr && before->definition == now.definition;
  if (is_unchanged) before = nullptr;
  const std::string what =
      fmt::format("{}{}{}", spelling(change.kind), change.name.empty() ? "" : " ", change.name);
  item.title = is_unchanged        ? what + " is flagged, though unchanged"
               : before == nullptr ? "new " + what
                                   : what + " changed";
  item.diff = diff_lines(before == nullptr ? "" : outline(before->definition), outline(now.definition));
}

Waiting change_as_waiting(const Pending& pending, Pins& pins) {
  const Change& change = pending.change;
  Waiting item{.id = pending.id,
               .server = change.owner.name,
               .ad_hoc = change.owner.ad_hoc,
               .kind = change.kind,
               .subject = change.name,
               .refused = change.refused,
               .since = change.since};
  if (change.kind == ApprovalKind::package) {
    item.title = "package upgrade";
    for (const auto& line : change.reasons) {
      const bool is_signed = line.starts_with("+ ") || line.starts_with("- ") || line.starts_with("~ ");
      item.diff.push_back({line.starts_with("- ") ? '-' : '+', visible(line.substr(is_signed ? 2 : 0))});
    }
    return item;
  }
  item.reasons = change.reasons;
  change.kind == ApprovalKind::launch ? show_launch(change, pins, item) : show_definition(change, pins, item);
  return item;
}

Result<std::vector<Change>> changes_under(const Caller& caller, const std::string& id) {
  Survey survey = TRY(survey_changes(caller));
  std::vector<Change> found;
  for (Pending& pending : survey.pending) {
    if (pending.id == id) found.push_back(std::move(pending.change));
  }
  if (found.empty()) return no_longer_waits(id);
  return found;
}

// Before it takes effect, so that no answer goes unrecorded.
Result<> journal_answer(const Caller& caller, const std::vector<Change>& changes, const std::string& id,
                        bool accepted) {
  const Change& change = changes.front();
  return journal::record(caller, change.owner.name,
                         {.kind = EventKind::approval,
                          .verdict = accepted ? Verdict::allow : Verdict::refuse,
                          .subject = change.name.empty() ? std::string(spelling(change.kind)) : change.name,
                          .rule = RuleId::pin,
                          .reason = fmt::format("the user {} the {} {}", accepted ? "approved" : "refused",
                                                spelling(change.kind), id)});
}

}  // namespace

Result<std::vector<Waiting>> list_waiting(const Caller& caller) {
  Survey survey = TRY(survey_changes(caller));
  std::vector<Waiting> items = TRY(waiting_questions(caller));
  for (const Pending& pending : survey.pending) {
    if (std::ranges::count(items, pending.id, &Waiting::id) > 0) continue;
    items.push_back(change_as_waiting(pending, survey.pins_of(pending.change.owner)));
  }
  std::ranges::sort(items, {}, [](const Waiting& item) {
    return std::tuple(item.server, item.ad_hoc, item.kind != ApprovalKind::launch,
                      item.kind == ApprovalKind::question, spelling(item.kind), item.subject, item.since);
  });
  return items;
}

Result<> accept(const Caller& caller, const std::string& id, Scope scope) {
  if (TRY(answer_question(caller, id, scope))) return {};
  if (TRY(answer_cut(caller, id, true))) return {};
  const auto changes = TRY(changes_under(caller, id));
  TRY(journal_answer(caller, changes, id, true));
  const Owner& owner = changes.front().owner;
  TRY(update_pins(owner, caller, [&](Pins& pins) -> Result<> {
    // Where one wording waits in several clients, it replaces the old wording of each.
    for (const Change& change : changes) TRY(pin_change(pins, change));
    return {};
  }));
  return replace_changes(owner, caller, [&](const Change& change) { return id_of(change, caller) == id; },
                         {});
}

Result<> refuse(const Caller& caller, const std::string& id) {
  if (TRY(answer_question(caller, id, std::nullopt))) return {};
  if (TRY(answer_cut(caller, id, false))) return {};
  auto changes = TRY(changes_under(caller, id));
  TRY(journal_answer(caller, changes, id, false));
  const Owner owner = changes.front().owner;
  for (Change& change : changes) change.refused = true;
  return replace_changes(
      owner, caller, [&](const Change& change) { return id_of(change, caller) == id; }, std::move(changes));
}

JsonObject waiting_to_json(const Waiting& waiting) {
  JsonArray diff;
  for (const auto& line : waiting.diff)
    diff.push_back(JsonObject{{"sign", std::string(1, line.sign)}, {"text", line.text}});
  JsonArray scopes;
  for (const Scope scope : waiting.scopes) scopes.emplace_back(spelling(scope));
  return {{"id", waiting.id},
          {"server", waiting.server},
          {"ad_hoc", waiting.ad_hoc},
          {"user", waiting.user.empty() ? Json() : Json(waiting.user)},
          {"kind", spelling(waiting.kind)},
          {"subject", waiting.subject},
          {"title", waiting.title},
          {"reasons", to_json_array(waiting.reasons)},
          {"diff", diff},
          {"scopes", scopes},
          {"grant", waiting.grant ? Json(JsonObject{{"key", spelling(waiting.grant->key)},
                                                    {"value", waiting.grant->target}})
                                  : Json()},
          {"write", waiting.is_write},
          {"blocks", waiting.kind != ApprovalKind::passage},
          {"cut_from", to_json_array(waiting.cut_from)},
          {"refused", waiting.refused},
          {"since", format_time(waiting.since)}};
}

Result<PinSummary> pins_of(const policy::Entry& entry, const Caller& caller) {
  Pins pins = TRY(read_pins(owner_of(entry), caller));
  PinSummary summary{.pinned = !pins.launches.empty()};
  for (const auto& tool : pins.definitions["tool"]) summary.tools.push_back(tool.first);
  for (const auto& launch : pins.launches) {
    if (same_command(launch.entry, pinned_entry(entry))) summary.package = launch.package;
  }
  return summary;
}

}  // namespace bulkhead::trust
