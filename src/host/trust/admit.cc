#include "host/trust/admit.h"

#include <algorithm>

#include "host/journal/launch_journal.h"
#include "host/plan/interpreters.h"
#include "host/policy_file/edit_file.h"
#include "host/policy_file/load.h"
#include "host/trust/code.h"
#include "host/trust/pending_changes.h"
#include "host/trust/pinned_launch.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/credentials/masking.h"
#include "model/pins/canonical.h"
#include "model/policy/entry_json.h"
#include "model/policy/policy_edit.h"
#include "model/policy/widening.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostFilesNamed = 30;

bool is_system_interpreter(const Facts& facts) {
  const bool runs_script =
      std::ranges::any_of(facts.scripts, [&](const auto& script) { return script != facts.program; });
  return runs_script && plan::is_system_program(facts.program);
}

Result<std::vector<CodeSurvey>> survey_code(const policy::Entry& entry, const Caller& caller,
                                            const Facts& facts) {
  std::vector<CodeSurvey> surveys;
  if (entry.dev) return surveys;
  Strings roots = facts.scripts;
  roots.insert(roots.end(), facts.packages.begin(), facts.packages.end());
  if (!is_system_interpreter(facts)) roots.push_back(facts.program);
  for (const auto& root : roots) {
    if (root.empty() || std::ranges::count(surveys, root, &CodeSurvey::root) > 0) continue;
    CodeSurvey survey = TRY(CodeSurvey::take(root, caller));
    surveys.push_back(std::move(survey));
  }
  return surveys;
}

void leave_out_guesses(PinnedLaunch& now, const Pins& pins) {
  if (pins.launches.empty() || !same_command(pins.launches.front().entry, now.entry)) return;
  if (bool_member(pins.launches.front().entry, "dev")) return;  // No code is pinned to compare with.
  std::erase_if(now.code, [&](const auto& code) { return !pins.launches.front().code.contains(code.first); });
  std::erase_if(now.links, [](const auto& link) { return link.first.contains("${workspace}"); });
}

bool has_same_places(const PinnedLaunch& left, const PinnedLaunch& right) {
  return std::ranges::equal(left.code, right.code,
                            [](const auto& a, const auto& b) { return a.first == b.first; });
}

struct Judgement {
  Strings objections;
  PinnedLaunch nearest;
  bool first_use = false;
};

Result<Judgement> judge_launch(const policy::Entry& entry, const Caller& caller, const PinnedLaunch& now,
                               Pins& pins, bool pins_narrowing) {
  if (pins.launches.empty()) {
    if (entry.pin == policy::Pinning::strict)
      return Judgement{{"it is new, and its policy has pin = \"strict\""}};
    pins.launches.push_back(now);
    return Judgement{.nearest = now, .first_use = true};
  }
  Judgement best;
  for (PinnedLaunch& pinned : pins.launches) {
    Strings found = TRY(objections(pinned, now, caller));
    if (found.empty()) {
      // What the user has taken away needs approval to come back.
      // A replica whose policy is older must not take back what was approved for the newer ones.
      const bool keeps_it = has_shared_pins(owner_of(entry), caller)
                                ? bool_member(pinned.entry, "dev") && !entry.dev
                                : !entry.ad_hoc;
      if (pins_narrowing && keeps_it && pinned.entry != now.entry) pinned = carried_over(pinned, now);
      return Judgement{.nearest = pinned};
    }
    if (best.objections.empty() || found.size() <= best.objections.size()) best = {std::move(found), pinned};
  }
  return best;
}

Strings with_changed_files(const Judgement& judgement, const std::vector<CodeSurvey>& surveys,
                           const Caller& caller) {
  Strings reasons = judgement.objections;
  for (const auto& survey : surveys) {
    const auto pinned = judgement.nearest.code.find(portable_path(survey.root(), caller));
    if (pinned == judgement.nearest.code.end()) continue;
    const Strings files = survey.changes_since(pinned->second);
    const size_t named = std::min(files.size(), kMostFilesNamed);
    reasons.insert(reasons.end(), files.begin(), files.begin() + named);
    if (files.size() > named) reasons.push_back(fmt::format("and {} more files", files.size() - named));
  }
  return reasons;
}

// The pinned entry has its tokens hidden already; hide those that `change` brings.
Json amended_entry(const policy::Entry& before, policy::Entry after) {
  if (after.command() != before.command()) after.set_command(credentials::mask_arguments(after.command()));
  const auto mask_new = [](auto& pairs, const auto& known) {
    for (auto& [name, value] : pairs) {
      if (!known.contains(name) || known.at(name) != value) value = credentials::mask_value(name, value);
    }
  };
  mask_new(after.env, before.env);
  if (policy::Remote* remote = after.remote()) {
    const policy::Remote known = before.remote() != nullptr ? *before.remote() : policy::Remote();
    if (remote->url != known.url) remote->url = credentials::mask_tokens(remote->url);
    mask_new(remote->headers, known.headers);
  }
  return canonical(policy::entry_to_json(after));
}

Result<> amend_launch(PinnedLaunch& launch, const Caller& caller,
                      const std::function<void(policy::Entry&)>& change) {
  const policy::Entry before = TRY(entry_of(launch));
  policy::Entry after = before;
  change(after);
  Facts added;
  for (const auto list : {&policy::Entry::read, &policy::Entry::write, &policy::Entry::sockets}) {
    for (const auto& path : after.*list) {
      if (std::ranges::count(before.*list, path) > 0 || path.contains("${")) continue;
      added.grants[path] = real_path(expand_home(path, caller.folders.home)).value_or("");
    }
  }
  for (auto& [written, targets] : links_of(added, caller)) launch.links[written] = std::move(targets);
  launch.entry = amended_entry(before, std::move(after));
  return {};
}

PinnedLaunch launch_as_found(const policy::Entry& entry, const Caller& caller, const Facts& facts,
                             const std::vector<CodeSurvey>& surveys) {
  PinnedLaunch now{.entry = pinned_entry(entry)};
  if (!entry.unnamed) now.links = links_of(facts, caller);
  for (const auto& survey : surveys) now.code[portable_path(survey.root(), caller)] = survey.digest();
  return now;
}

// Makes a launch that was objected to wait for approval, in place of what waited before.
Result<Admission> conclude_launch(const policy::Entry& entry, const Caller& caller, const Facts& facts,
                                  const std::vector<CodeSurvey>& surveys, const PinnedLaunch& now,
                                  const Judgement& judged) {
  std::vector<Change> changes;
  if (!judged.objections.empty()) {
    changes.push_back({owner_of(entry), ApprovalKind::launch, "", launch_to_json(now),
                       with_changed_files(judged, surveys, caller)});
  }
  const bool is_refused = !changes.empty();
  const auto is_outdated = [&](const Change& change) {
    if (change.kind != ApprovalKind::launch) return false;
    // That this replica may start says nothing of another, whose policy or code may be newer.
    if (!is_refused && has_shared_pins(owner_of(entry), caller)) return false;
    const PinnedLaunch other = launch_from_json(change.content);
    if (other.entry != now.entry) return !facts.may_be_stale && (!entry.ad_hoc || is_refused);
    // The same entry may wait with other code in another project; that change stays. Facts that were guessed
    // without the client's PATH and workspace cannot show that a waiting change is over, so it stays too.
    return has_same_places(other, now) && (is_refused || !facts.is_guess);
  };
  TRY(replace_changes(owner_of(entry), caller, is_outdated, std::move(changes)));

  if (judged.objections.empty()) {
    for (const auto& survey : surveys) survey.keep_record();
    return Admission{.first_use = judged.first_use, .package = judged.nearest.package};
  }
  return Admission{.refusal = Event{.kind = EventKind::pin,
                                    .verdict = Verdict::refuse,
                                    .subject = entry.name,
                                    .rule = RuleId::pin,
                                    .reason = fmt::format("{} does not start until it is approved: {}",
                                                          entry.name, join(judged.objections, "; ")),
                                    .fix = approval_of(entry.name, caller)}};
}

// An operator's machine has the policy, but not the replicas' files. So it can only make an edit of the entry
// wait ahead of its deployment, and leaves the code, and what a replica has reported, alone.
Result<> look_at_shared_launch(const policy::Entry& entry, const Caller& caller, const Pins& pins) {
  const PinnedLaunch now{.entry = pinned_entry(entry)};
  Pins unsaved{.launches = pins.launches};
  const Judgement judged = TRY(judge_launch(entry, caller, now, unsaved, false));
  const auto is_this_entry = [&](const Change& change) {
    return change.kind == ApprovalKind::launch && launch_from_json(change.content).entry == now.entry;
  };
  if (judged.objections.empty() ||
      std::ranges::any_of(TRY(read_changes(owner_of(entry), caller)), is_this_entry))
    return {};
  PinnedLaunch edited = now;
  edited.links = judged.nearest.links;
  return replace_changes(
      owner_of(entry), caller, is_this_entry,
      {{owner_of(entry), ApprovalKind::launch, "", launch_to_json(edited), judged.objections}});
}

}  // namespace

Result<Admission> admit(const policy::Entry& entry, const Caller& caller, const Facts& facts) {
  const auto surveys = TRY(survey_code(entry, caller, facts));
  const PinnedLaunch now = launch_as_found(entry, caller, facts, surveys);
  std::optional<Judgement> judged;
  const auto saved = update_pins(owner_of(entry), caller, [&](Pins& pins) -> Result<> {
    judged = TRY(judge_launch(entry, caller, now, pins, !facts.may_be_stale));
    return {};
  });
  // A narrowing may run even if a read-only lock cannot record it. A first use may not.
  if (!saved && (!judged || judged->first_use || !is_read_only_lock(saved))) return Failure(saved.error());
  return conclude_launch(entry, caller, facts, surveys, now, *judged);
}

Result<Admission> look_at_launch(const policy::Entry& entry, const Caller& caller, const Facts& facts,
                                 const Pins& pins) {
  if (has_shared_pins(owner_of(entry), caller)) {
    TRY(look_at_shared_launch(entry, caller, pins));
    return Admission();
  }
  const auto surveys = TRY(survey_code(entry, caller, facts));
  PinnedLaunch now = launch_as_found(entry, caller, facts, surveys);
  if (facts.is_guess) leave_out_guesses(now, pins);
  Pins unsaved{.launches = pins.launches};
  const Judgement judged = TRY(judge_launch(entry, caller, now, unsaved, false));
  return conclude_launch(entry, caller, facts, surveys, now, judged);
}

Result<Strings> judge_edit(const policy::Entry& entry, const Caller& caller, const Facts& facts,
                           const std::function<bool()>& is_current) {
  const PinnedLaunch now{.entry = pinned_entry(entry), .links = links_of(facts, caller)};
  std::optional<Strings> found;
  const auto saved = update_pins(owner_of(entry), caller, [&](Pins& pins) -> Result<> {
    if (pins.launches.empty())
      return fail("the lock no longer pins {}; reconnect it in your client", entry.name);
    // Leaving dev mode pins the code, which only admit() can do.
    const bool pins_code = bool_member(pins.launches.front().entry, "dev") && !entry.dev;
    found = TRY(judge_launch(entry, caller, now, pins, !pins_code && is_current())).objections;
    return {};
  });
  if (!saved && (!found || !is_read_only_lock(saved))) return Failure(saved.error());
  return *found;
}

Result<> recheck_code(const policy::Entry& entry, const Caller& caller, const Facts& facts) {
  const auto surveys = TRY(survey_code(entry, caller, facts));
  if (surveys.empty()) return {};
  const Pins pins = TRY(read_pins(owner_of(entry), caller));
  const Json started = pinned_entry(entry);
  Judgement judged;
  PinnedLaunch now;
  for (const PinnedLaunch& pinned : pins.launches) {
    if (!same_command(pinned.entry, started)) continue;
    PinnedLaunch candidate{.entry = pinned.entry, .links = pinned.links};
    for (const auto& survey : surveys) candidate.code[portable_path(survey.root(), caller)] = survey.digest();
    Strings found = TRY(objections(pinned, candidate, caller));
    if (found.empty()) {
      for (const auto& survey : surveys) survey.keep_record();
      return {};
    }
    if (!judged.objections.empty() && pinned.entry != started) continue;
    judged = {std::move(found), pinned};
    now = std::move(candidate);
  }
  if (judged.objections.empty())
    return fail("the lock no longer pins this command; reconnect {} in your client", entry.name);

  const auto is_outdated = [&](const Change& change) {
    const PinnedLaunch other = launch_from_json(change.content);
    return change.kind == ApprovalKind::launch && other.entry == now.entry && has_same_places(other, now);
  };
  TRY(replace_changes(owner_of(entry), caller, is_outdated,
                      {{owner_of(entry), ApprovalKind::launch, "", launch_to_json(now),
                        with_changed_files(judged, surveys, caller)}}));
  return fail("{}. The user can review it with: {}", join(judged.objections, "; "),
              fix_text(approval_of(entry.name, caller)));
}

Result<Json> pin_package(const policy::Entry& entry, const Caller& caller, const Json& record,
                         const Json& replacing) {
  const Json wanted = pinned_entry(entry);
  Json pinned;
  TRY(update_pins(owner_of(entry), caller, [&](Pins& pins) -> Result<> {
    pinned = nullptr;
    for (PinnedLaunch& launch : pins.launches) {
      if (!same_command(launch.entry, wanted)) continue;
      if (launch.package.is_null() || launch.package == replacing) launch.package = record;
      pinned = launch.package;
    }
    if (pinned.is_null())
      return fail("the pins of {} changed while it was being installed; start it again", entry.name);
    return {};
  }));
  return pinned;
}

Result<> propose_package(const policy::Entry& entry, const Caller& caller, const Json& record,
                         const Strings& changes) {
  const Json content = launch_to_json({.entry = pinned_entry(entry), .package = record});
  return replace_changes(owner_of(entry), caller,
                         [](const Change& change) { return change.kind == ApprovalKind::package; },
                         {{owner_of(entry), ApprovalKind::package, "", content, changes}});
}

Result<> amend(const Caller& caller, const std::string& name,
               const std::function<void(policy::Entry&)>& change) {
  const Pins known = TRY(read_pins({name}, caller));
  // The policy first: after a crash between the two, the change waits for approval.
  TRY(policy::edit_file(caller.policy_file, [&](std::string_view text) -> Result<std::string> {
    const policy::Policy policy = TRY(policy::parse(text));
    policy::Entry entry = TRY(policy::find_entry(policy, name));
    const policy::Entry before = entry;
    change(entry);
    std::string edited = TRY(policy::with_entry(text, entry));
    Strings keys = policy::widenings(before, entry);
    // An edit that waits may cover the change already, and then only the pin gets wider.
    if (keys.empty() && !known.launches.empty()) {
      const policy::Entry pinned = TRY(entry_of(known.launches.front()));
      policy::Entry changed = pinned;
      change(changed);
      keys = policy::widenings(pinned, changed);
    }
    if (!keys.empty()) {
      TRY(journal::record(caller, name,
                          {.kind = EventKind::approval,
                           .verdict = Verdict::allow,
                           .subject = join(keys, ", "),
                           .rule = RuleId::pin,
                           .reason = "the user widened the entry"}));
    }
    return edited;
  }));
  return update_pins({name}, caller, [&](Pins& pins) -> Result<> {
    for (PinnedLaunch& launch : pins.launches) TRY(amend_launch(launch, caller, change));
    return {};
  });
}

Result<> forget(const policy::Entry& entry, const Caller& caller) {
  TRY(update_pins(owner_of(entry), caller, [](Pins& pins) -> Result<> {
    pins = {};
    return {};
  }));
  return replace_changes(owner_of(entry), caller, [](const Change&) { return true; }, {});
}

std::string lock_file(const policy::Entry& entry, const Caller& caller) {
  const std::string path = lock_path_of(owner_of(entry), caller);
  return real_path(path).value_or(path);
}

}  // namespace bulkhead::trust
