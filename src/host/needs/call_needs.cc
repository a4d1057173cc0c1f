#include "host/needs/call_needs.h"

#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "host/needs/grant_proposals.h"
#include "host/needs/needed_grant.h"
#include "host/plan/credential_files.h"
#include "host/plan/find_protection.h"
#include "host/plan/resolved_path.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::learn {
namespace {

using Tried = sandbox::Attempt::Kind;

constexpr size_t kMostClues = 64;
constexpr size_t kMostExplanations = 3;

struct Clue {
  Need need;
  bool named = false;   // The call's arguments name it.
  bool astray = false;  // The write succeeded, on a private copy.
  bool only_looked = false;
  size_t age = 0;  // How many clues came after it.
};

const sandbox::Mount* private_mount_at(const AttemptLog::Entry& attempt) {
  using Kind = sandbox::Mount::Kind;
  const sandbox::Mount* mount = sandbox::mount_at(*attempt.plan, attempt.path);
  return mount != nullptr && (mount->kind == Kind::storage || mount->kind == Kind::scratch) ? mount : nullptr;
}

// A write to a setting or a cache is left to the private home, where it fails if its folder is only in the
// user's.
std::optional<Need> folder_missing_inside(const AttemptLog::Entry& write, const sandbox::Mount& home) {
  const std::string folder = parent_path(write.path);
  if (home.source.empty() || !is_within(folder, home.target) || !is_folder(folder) ||
      path_exists(home.source + folder.substr(home.target.size()))) {
    return std::nullopt;
  }
  return Need{GrantKey::write, plan::follow(folder).path};
}

class Explanation {
 public:
  Explanation(const CallFacts& call, const policy::Entry& entry, const Caller& caller,
              const plan::Launch& launch)
      : call_(call),
        entry_(entry),
        caller_(caller),
        launch_(launch),
        home_(plan::follow(caller.folders.home).path) {}

  // Returns whether the attempt bears on anything.
  bool consider(const AttemptLog::Entry& attempt);
  Result<std::vector<Event>> events();

 private:
  const std::string& workspace();
  bool is_named(const std::string& path) const;
  bool is_named_exactly(const std::string& path) const;
  bool names_program(const std::string& path) const;
  std::optional<Need> meant_for_project(const AttemptLog::Entry& attempt);
  std::optional<Need> behind_private_copy(const AttemptLog::Entry& attempt) const;
  void narrow_to_argument(Need& need) const;
  Result<Event> never_offered(const Proposal& flagged) const;
  Event offered(const Proposal& proposal, bool astray) const;
  std::string absolute(const Proposal& proposal) const { return expand_home(proposal.value, home_); }

  const CallFacts& call_;
  const policy::Entry& entry_;
  const Caller& caller_;
  const plan::Launch& launch_;
  const std::string home_;
  std::optional<std::string> workspace_;
  std::vector<Clue> clues_;
  std::string kept_inside_;  // A file that the call named, and wrote where no grant can be offered.
};

// Empty where the client was started outside any project.
const std::string& Explanation::workspace() {
  if (!workspace_) workspace_ = plan::expand("${workspace}", caller_, launch_.workspace).value_or("");
  return *workspace_;
}

bool Explanation::is_named(const std::string& path) const {
  const std::string short_form = abbreviate_home(path, home_);
  return std::ranges::any_of(call_.arguments, [&](const std::string& argument) {
    return argument.contains(path) || argument.contains(short_form);
  });
}

// As an argument, or as a word of a command; and not as the start of a longer path.
bool Explanation::is_named_exactly(const std::string& path) const {
  const auto is_it = [&](std::string_view word) {
    while (word.ends_with('/') || word.ends_with('"') || word.ends_with('\'') || word.ends_with(';'))
      word.remove_suffix(1);
    if (word.starts_with('"') || word.starts_with('\'')) word.remove_prefix(1);
    return expand_home(word, home_) == path;
  };
  return std::ranges::any_of(call_.arguments, [&](const std::string& argument) {
    return is_it(argument) || std::ranges::any_of(split(argument, ' '), is_it);
  });
}

bool Explanation::names_program(const std::string& path) const {
  return ::access(path.c_str(), X_OK) == 0 && !is_folder(path) &&
         std::ranges::any_of(call_.arguments, [&](const std::string& argument) {
           return std::ranges::count(split(argument, ' '), file_name(path)) > 0;
         });
}

// A server that is not granted the project starts in its private home, so that is where its relative paths
// lead.
std::optional<Need> Explanation::meant_for_project(const AttemptLog::Entry& attempt) {
  const sandbox::Mount* mount = private_mount_at(attempt);
  if (mount == nullptr || mount->target != attempt.plan->working_folder || !entry_.cwd().empty() ||
      is_named(attempt.path) || workspace().empty()) {
    return std::nullopt;
  }
  const std::string relative = attempt.path.substr(mount->target.size());
  if (relative.empty())
    return attempt.kind == Tried::read ? std::optional(Need{GrantKey::read, workspace()}) : std::nullopt;
  const std::string top(split(relative, '/').at(1));
  const bool is_of_home = path_exists(join_path(home_, top));
  const bool is_of_project = path_exists(join_path(workspace(), top));
  if (top == "node_modules" || (is_of_home && (top.starts_with('.') || !is_of_project))) return std::nullopt;
  if (attempt.kind == Tried::write) {
    // Settings and caches belong in its private home.
    if (top.starts_with('.') && !is_of_project) return std::nullopt;
    return Need{GrantKey::write, workspace()};
  }
  if (!path_exists(workspace() + relative) ||
      (!mount->source.empty() && path_exists(mount->source + relative)))
    return std::nullopt;
  return Need{GrantKey::read, workspace() + relative};
}

// Such a read succeeds, but on what a write once left in the private home, or on a folder that holds only the
// way to some grants. Hidden names are the server's own settings.
std::optional<Need> Explanation::behind_private_copy(const AttemptLog::Entry& attempt) const {
  const sandbox::Mount* mount = private_mount_at(attempt);
  if (attempt.kind != Tried::read || mount == nullptr || mount->target != home_ ||
      !is_within(attempt.path, home_) || attempt.path.substr(home_.size()).starts_with("/.") ||
      ::access(attempt.path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  const std::string path = plan::follow(attempt.path).path;
  if (plan::is_too_broad(path, home_)) return std::nullopt;
  return Need{GrantKey::read, path};
}

// Resolving a path stops at the first folder that the sandbox lacks, which may be far above the file.
void Explanation::narrow_to_argument(Need& need) const {
  for (const std::string& argument : call_.arguments) {
    const std::string named = expand_home(argument, home_);
    if (!named.starts_with('/') || !is_within(named, need.target)) continue;
    const plan::ResolvedPath file = plan::follow(named);
    const plan::ResolvedPath nearest = file.exists() ? file : plan::follow(parent_path(named));
    if (nearest.exists() && is_within(nearest.path, need.target)) need.target = nearest.path;
  }
}

bool Explanation::consider(const AttemptLog::Entry& attempt) {
  auto need = meant_for_project(attempt);
  if (!need) need = need_of({attempt.kind, attempt.path}, *attempt.plan, caller_);
  const sandbox::Mount* mount = attempt.kind == Tried::write ? private_mount_at(attempt) : nullptr;
  if (!need && mount != nullptr && call_.failed) need = folder_missing_inside(attempt, *mount);
  if (!need) {
    // Runtimes list the folders above a project in passing.
    need = behind_private_copy(attempt);
    if (need && !is_named_exactly(attempt.path)) return true;
  }
  if (!need) {
    // Whoever wrote an entry by hand, or set `fresh`, may mean its files to stay in there.
    const bool is_kept_inside = !call_.failed && entry_.on_refusal == policy::OnRefusal::ask &&
                                !entry_.fresh && mount != nullptr &&
                                std::ranges::any_of(call_.arguments, [&](const auto& argument) {
                                  return expand_home(argument, home_) == attempt.path;
                                });
    if (is_kept_inside) kept_inside_ = attempt.path;
    return is_kept_inside;
  }
  Clue clue{*need, is_named(attempt.path) || is_named(need->target) || names_program(need->target),
            mount != nullptr && !call_.failed, attempt.kind == Tried::look, clues_.size()};
  if (clue.only_looked) narrow_to_argument(clue.need);
  // What is left in /tmp is seldom meant for the user.
  const bool is_telling = clue.named ||
                          (mount != nullptr && clue.astray && !mount->target.ends_with("/tmp")) ||
                          (!workspace().empty() && is_within(need->target, workspace()));
  if ((call_.failed || is_telling) && is_showable(clue.need) && clues_.size() < kMostClues)
    clues_.push_back(std::move(clue));
  return true;
}

// For what no question may ask the user to grant.
Result<Event> Explanation::never_offered(const Proposal& flagged) const {
  const Need need{flagged.key, flagged.value};
  Event event{
      EventKind::file, Verdict::refuse, need.target, Rule::from_text(spelling(need.key)),
      fmt::format("{} tried to {}, which is off limits: {}.", entry_.name, action_of(need), flagged.note)};
  // Committing is a git server's job. Hooks and configuration have patterns of their own, and stay protected.
  const plan::Protection protection = TRY(plan::find_protection(entry_, caller_, launch_));
  if (need.key == GrantKey::write && plan::standing_of(protection, absolute(flagged)).pattern == ".git") {
    event.reason = fmt::format("{} tried to change the repository's .git, which is read-only.", entry_.name);
    event.subject = ".git";
    event.rule = RuleId::protect;
    event.fix = fix::Unprotect{entry_.ad_hoc ? "" : entry_.name, ".git"};
  }
  return event;
}

Event Explanation::offered(const Proposal& proposal, bool astray) const {
  const Need need{proposal.key, proposal.value};
  const std::string reason =
      astray ? fmt::format("What {} wrote went to its private folder, since it may not change {}.",
                           entry_.name, need.target)
             : fmt::format("{} may not {}: it is not granted.", entry_.name,
                           action_on_this_machine(need, caller_));
  // A shell leaves a quoted "~" alone, and a reader may take it for a mistake.
  return {EventKind::file, Verdict::refuse,
          need.target,     Rule::from_text(spelling(need.key)),
          reason,          fix::Allow{entry_.ad_hoc ? "" : entry_.name, {need.key, absolute(proposal)}}};
}

Result<std::vector<Event>> Explanation::events() {
  std::vector<Event> events;
  if (!kept_inside_.empty()) {
    events.push_back({EventKind::file, Verdict::warn, visible(kept_inside_), Rule::from_text("write"),
                      fmt::format("{} was written inside the sandbox of {}, where the user will not find it. "
                                  "Choose a path in the project, or in another folder of the user's.",
                                  visible(kept_inside_), entry_.name)});
  }
  // A look at a folder is often only a step on the way to something in it.
  std::erase_if(clues_, [all = clues_](const Clue& clue) {
    return clue.only_looked && std::ranges::any_of(all, [&](const Clue& other) {
             return other.need.target != clue.need.target && is_within(other.need.target, clue.need.target);
           });
  });
  if (clues_.empty()) return events;
  std::ranges::sort(clues_, {},
                    [](const Clue& clue) { return std::tuple(!clue.named, clue.only_looked, clue.age); });

  std::set<Need> needs;
  for (const Clue& clue : clues_) needs.insert(clue.need);
  Review review = TRY(propose(needs, entry_, caller_, launch_));
  // One file of the project is never all that a server needs of it.
  for (Proposal& proposal : review.proposals) {
    if (proposal.key == GrantKey::exec || workspace().empty() || !is_within(absolute(proposal), workspace()))
      continue;
    const Review whole = TRY(propose({{proposal.key, workspace()}}, entry_, caller_, launch_));
    if (!whole.proposals.empty()) proposal = whole.proposals.front();
  }

  for (const Clue& clue : clues_) {
    const auto covers = [&](const Proposal& proposal) {
      return is_within(clue.need.target, absolute(proposal)) &&
             (proposal.key == clue.need.key || proposal.key == GrantKey::write);
    };
    const auto is_it = [&](const Proposal& item) { return Need{item.key, absolute(item)} == clue.need; };
    std::optional<Event> event;
    if (const auto flagged = std::ranges::find_if(review.flagged, is_it); flagged != review.flagged.end()) {
      event = TRY(never_offered(*flagged));
      if (!call_.failed && !clue.named && !has_fix(event->fix)) continue;
    } else if (const auto found = std::ranges::find_if(review.proposals, covers);
               found != review.proposals.end()) {
      event = offered(*found, clue.astray);
    }
    if (event && std::ranges::count(events, event->subject, &Event::subject) == 0) events.push_back(*event);
    if (events.size() >= kMostExplanations) break;
  }
  return events;
}

}  // namespace

Result<std::vector<Event>> explain_call(AttemptLog& log, const CallFacts& call, const policy::Entry& entry,
                                        const Caller& caller, const plan::Launch& launch) {
  Explanation explanation(call, entry, caller, launch);
  for (const AttemptLog::Entry& attempt : log.since(call.start, call.failed)) {
    if (!explanation.consider(attempt)) log.pass_over(attempt);
  }
  return explanation.events();
}

}  // namespace bulkhead::learn
