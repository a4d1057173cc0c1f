#include "tools/undo/undo_planner.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/changes/change_recorder.h"
#include "lib/changes/git_work_trees.h"
#include "lib/changes/path_survey.h"
#include "lib/sandbox/spawn_confined.h"
#include "tools/undo/implied_spans.h"
#include "tools/undo/live_files.h"
#include "tools/undo/shown_diffs.h"

namespace bulkhead::undo {
namespace {

using changes::State;
using Kind = State::Kind;

constexpr size_t kPathsOfAPlannedChange = 5;

// A record may be forged, so no file gets a set-user-ID or set-group-ID bit from one.
State restorable(State state) {
  if (state.is(Kind::other)) return {};
  if (!state.is(Kind::folder)) state.mode &= 01777;
  return state;
}

std::string seen_of(const State& live) {
  const changes::Stamp stamp = live.is(Kind::folder) ? changes::Stamp{.file = live.stamp.file} : live.stamp;
  return fmt::format("{}:{}:{}:{}:{}:{}", std::to_underlying(live.kind), live.mode, stamp.file.inode,
                     stamp.size, stamp.modified, stamp.changed);
}

// Whether a pattern of several names passes through `path`.
template <typename Patterns>
bool stands_above_any(const Patterns& patterns, const std::string& path) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    if (pattern.starts_with('/')) return is_within(pattern, path);
    for (size_t slash = 0; (slash = pattern.find('/', slash + 1)) != std::string_view::npos;) {
      if (glob_matches(fmt::format("*/{}", pattern.substr(0, slash)), path)) return true;
    }
    return false;
  });
}

// Whether a symlink or a moved folder at `path` would decide what a guarded path leads to.
bool stands_above_a_guard(const plan::Protection& protection, const std::string& path) {
  return stands_above_any(plan::built_in_patterns(), path) ||
         std::ranges::any_of(std::array{&protection.protect, &protection.hide, &protection.credentials,
                                        &protection.secret_files},
                             [&](const Strings* patterns) { return stands_above_any(*patterns, path); });
}

bool is_protected(const Task& task) {
  const StoredRecording& recording = task.span->recording();
  if (recording.is_undo()) return false;
  const plan::Protection& protection = recording.origin().protection;
  const plan::Standing standing = recording.standing_of(task.step.path, task.step.is_folder);
  if (standing.level == plan::Standing::Level::free)
    return task.target.is(Kind::symlink) && stands_above_a_guard(protection, task.step.path);
  // Removing one, such as the .git/config of a clone, plants nothing.
  return !task.target.is(Kind::absent) || standing.pattern.starts_with('/');
}

bool is_movable_whole(const Task& task) {
  const StoredRecording& recording = task.span->recording();
  const plan::Protection& protection = recording.origin().protection;
  return changes::is_skipped_name(recording.file.skipped, file_name(task.step.path)) &&
         recording.standing_of(task.step.path, true).level == plan::Standing::Level::free &&
         !stands_above_a_guard(protection, task.step.path);
}

bool is_packaged(const Task& folder, std::string_view below) {
  std::string_view nearest;
  for (const std::string& root : folder.span->recording().origin().roots) {
    if (is_within(folder.step.path, root) && root.size() > nearest.size()) nearest = root;
  }
  return plan::is_in_package(nearest, folder.step.path + std::string(below));
}

// Nobody is shown what a skipped folder holds, so no name that was free in it may be protected after the
// move.
bool may_move_whole(const Task& from, const Task& to) {
  const auto leaves_package = [&](std::string_view below) {
    return is_packaged(from, below) && !is_packaged(to, below);
  };
  return is_movable_whole(from) && is_movable_whole(to) && !leaves_package("/name") &&
         !leaves_package("/folder/name") &&
         !stands_above_any(from.span->recording().origin().protection.unprotect, from.step.path);
}

// What an undo leaves when it is killed while it writes in place.
bool holds_start_of_target(const Task& task) {
  const auto content = task.trace->open();
  const Fd file = open_live(task.step.path, task.live);
  const uint64_t size = task.live.stamp.size;
  return content && file && size <= content->size &&
         changes::are_equal({content->fd.get(), content->offset, size}, {file.get(), 0, size});
}

bool was_written_through_a_link(const Task& task) {
  const std::optional<State>& left = task.span->after();
  return task.live.links > 1 && task.target.links > 1 &&
         (left ? *left : task.live).stamp.file == task.target.stamp.file;
}

// A removed file may live on under a name that no record has, and is then linked to that again.
void find_other_names(Tasks& tasks, const Spans& spans) {
  std::map<const StoredRecording*, std::map<uint64_t, const Task*>> wanted;
  for (const auto& [path, task] : tasks.by_path) {
    if (task.trace != nullptr && task.target.links > 1 && task.step.action == Action::restore &&
        !task.is_in_place)
      wanted[&task.span->recording()].emplace(task.target.stamp.file.inode, &task);
  }
  for (const auto& [recording, by_inode] : wanted) {
    const auto inodes = std::views::keys(by_inode);
    const changes::Allowance reach{.skipped = recording->file.skipped, .roots = recording->origin().roots};
    for (const std::string& path :
         changes::find_inodes(open_exactly, reach, {inodes.begin(), inodes.end()})) {
      const State live = live_state(path).value_or(State());
      const auto task = by_inode.find(live.stamp.file.inode);
      if (task == by_inode.end() || spans.by_path.contains(path) || live.mode != task->second->target.mode)
        continue;
      const bool is_free = recording->standing_of(path).level == plan::Standing::Level::free;
      if (is_free && task->second->trace->matches(path, live))
        tasks.linkable.emplace(task->second->target.stamp, path);
    }
  }
}

// Later commits may use the objects that a change added, unless the repository goes as a whole.
void spare_git_objects(std::map<std::string, Task>& tasks) {
  const auto repository_of = [](const std::string& path) { return path.substr(0, path.rfind("/.git/") + 5); };
  std::set<std::string> going;
  for (const auto& [path, task] : tasks) {
    if (path.ends_with("/.git") && task.step.action == Action::remove) going.insert(path);
    if (path.contains("/.git/") && task.step.obstacle) going.erase(repository_of(path));
  }
  std::erase_if(tasks, [&](const auto& item) {
    const auto& [path, task] = item;
    if (task.step.action != Action::remove || !path.contains("/.git/")) return false;
    const std::string repository = repository_of(path);
    const std::string_view inside = std::string_view(path).substr(repository.size());
    const bool is_object =
        inside.starts_with("/objects/") || (inside.starts_with("/modules/") && inside.contains("/objects/"));
    return is_object && !going.contains(repository);
  });
}

bool is_blocked(const std::string& path, const std::map<std::string, Task>& tasks) {
  for (std::string folder = parent_path(path); folder != "/"; folder = parent_path(folder)) {
    if (const auto task = tasks.find(folder); task != tasks.end())
      return !task->second.target.is(Kind::folder) && !task->second.live.is(Kind::folder);
    const auto live = live_state(folder);
    if (!live || !live->is(Kind::absent)) return live && !live->is(Kind::folder);
  }
  return false;
}

Result<std::vector<const SetsOfChange*>> choose_changes(const History& history, const Selection& selection) {
  if (!selection.id.empty()) return std::vector{TRY(history.named())};
  std::vector<const SetsOfChange*> chosen;
  for (const SetsOfChange& change : history.selected()) {
    const StoredSet& last = *change.sets.back();
    if (selection.since != 0) {
      // One that was killed is what this run is to finish.
      if (!last.recording->is_undo() || last.is_sealed) chosen.push_back(&change);
    } else if (!last.recording->is_undo() && !history.is_undone(change)) {
      if (!history.is_dealt_with(change, history.spans_of(change.sets))) return std::vector{&change};
    }
  }
  return chosen;
}

// Takes out the paths whose grants are no longer there, and adds those grants to `gone`.
void drop_gone_grants(Spans& spans, std::set<std::string>& gone) {
  std::map<std::string, bool> known;
  const auto is_gone = [&](const std::string& path) {
    const auto [found, is_new] = known.try_emplace(path);
    if (is_new) found->second = live_state(path) == State();
    return found->second;
  };
  std::erase_if(spans.by_path, [&](const auto& item) {
    const std::string& path = item.first;
    std::string outermost = path;
    for (const std::string& root : item.second.recording().origin().roots) {
      if (is_within(outermost, root)) outermost = root;
    }
    // A granted file that the user has deleted is a conflict like any other.
    if (!is_gone(outermost == path ? parent_path(path) : outermost)) return false;
    gone.insert(outermost);
    return true;
  });
}

Spans spans_to_undo(const History& history, const Sets& sets, std::set<std::string>& gone_grants) {
  Spans spans = history.spans_of(sets);
  drop_gone_grants(spans, gone_grants);
  add_database_files(spans, sets);
  add_contents_of_made_folders(spans, sets);
  return spans;
}

bool has_spans_below(const Spans& spans, const std::string& folder) {
  const auto next = spans.by_path.lower_bound(folder + "/");
  return next != spans.by_path.end() && is_within(next->first, folder);
}

// Whether a git index stages just what the one that `piece` left did. Even `git status` writes a new one.
bool is_refreshed_index(const Piece& piece, const std::optional<Content>& content) {
  const std::string& left = piece.record.remarks.staged;
  if (left.empty() || !content || !changes::is_git_index(piece.record.path)) return false;
  const auto digest = [&]() -> Result<std::string> { return changes::staged_digest(content->bytes()); };
  return sandbox::run_confined<std::string>(sandbox::Role::parser, digest, {.keep = {content->fd.get()}}) ==
         left;
}

// Empty for a path that can go back alone.
std::string whole_of(const Task& task) {
  const std::string& path = task.step.path;
  if (const size_t at = (path + "/").find("/.git/"); at != std::string::npos)
    return path.substr(0, at) + "/.git";
  return task.step.action == Action::set_mode ? "" : task.span->database;
}

}  // namespace

Planner::Planner(const History& history, const Sets& sets, const Strings& ids)
    : spans_(spans_to_undo(history, sets, gone_grants_)), traces_(history, spans_) {
  for (const auto& [path, span] : spans_.by_path) {
    if (span.before().is(Kind::file) && !traces_.before(span.pieces.front()).stored)
      uncopied_.insert(span.before().stamp.file);
  }
  const std::set<std::string> undone(ids.begin(), ids.end());
  for (const StoredSet& set : history.sets()) {
    if (std::ranges::none_of(set.recording->origin().undoes,
                             [&](const auto& id) { return undone.contains(id); }))
      continue;
    for (const auto& record : set.read().value_or(changes::SetLog()).paths) attempted_.insert(record.path);
  }
}

std::optional<Action> Planner::action_for(const Task& task) const {
  const State live = restorable(task.live);
  const State& target = task.target;
  if (target.is(Kind::absent)) {
    const bool was_socket = task.span->before().is(Kind::other) && task.live.is(Kind::other);
    return task.live.is(Kind::absent) || was_socket ? std::nullopt : std::optional(Action::remove);
  }
  if (live.kind != target.kind || live.target != target.target) return Action::restore;
  // A file that was moved here must go back, even if it equals the one that it replaced.
  if (live.stamp.file != target.stamp.file && uncopied_.contains(live.stamp.file)) return Action::restore;
  const bool may_differ = task.span->is_implied || !task.span->keeps_content();
  if (target.is(Kind::file) && may_differ && !task.trace->matches(task.step.path, live)) {
    // If no sandbox wrote to it, the file itself is all that there is to put back.
    const bool is_itself =
        !task.trace->stored && !task.trace->is_lost && live.stamp.file == target.stamp.file &&
        (attempted_.contains(task.step.path) || live.stamp.modified == target.stamp.modified);
    if (!is_itself) return Action::restore;
  }
  return live.mode == target.mode ? std::nullopt : std::optional(Action::set_mode);
}

void Planner::find_source(Task& task, const std::multimap<changes::FileId, const Task*>& live,
                          std::set<const Task*>& taken) const {
  const auto take = [&](const std::string& path, const State& state) {
    task.source = path;
    task.source_state = state;
  };
  for (auto [other, end] = live.equal_range(task.target.stamp.file); other != end; ++other) {
    const Task& candidate = *other->second;
    if (&candidate == &task || candidate.live.kind != task.target.kind) continue;
    if (task.target.is(Kind::folder)) {
      // The files of one that git tracks have tasks of their own.
      if (candidate.target.is(Kind::absent) && may_move_whole(candidate, task) &&
          !has_spans_below(spans_, task.step.path))
        take(candidate.step.path, candidate.live);
    } else if (task.trace->matches(candidate.step.path, candidate.live) ||
               (!task.trace->stored && !task.trace->is_lost)) {
      take(candidate.step.path, candidate.live);
      if (taken.insert(&candidate).second) return;
    }
  }
  if (task.trace == nullptr || task.trace->stored || !task.source.empty()) return;
  // A later change has moved it on, or an undo has put a copy there.
  const auto state = live_state(task.trace->last_path);
  if (state && task.trace->last_path != task.step.path &&
      (task.trace->matches(task.trace->last_path, *state) ||
       (state->is(Kind::file) && state->stamp.file == task.target.stamp.file && !task.trace->is_lost)))
    take(task.trace->last_path, *state);
}

bool Planner::has_edit_between(const Span& span) const {
  const auto differs = [&](const Piece& earlier, const Piece& later) {
    const auto& left = earlier.record.after;
    if (!left || !changes::has_same_form(*left, later.record.before)) return true;
    return left->is(Kind::file) && !traces_.after(earlier).matches(traces_.before(later)) &&
           !is_refreshed_index(earlier, traces_.before(later).open());
  };
  return std::ranges::any_of(span.pieces,
                             [](const Piece& piece) { return piece.record.remarks.is_edited_meanwhile; }) ||
         std::ranges::adjacent_find(span.pieces, differs) != span.pieces.end();
}

std::optional<Obstacle> Planner::later_edit(const Task& task) const {
  const std::optional<State>& left = task.span->after();
  const bool was_attempted = attempted_.contains(task.step.path);
  if (task.live.is(Kind::absent))
    return !left || restorable(*left).is(Kind::absent) || was_attempted ? std::nullopt
                                                                        : std::optional(Obstacle::edited);
  if (was_attempted &&
      (task.step.action == Action::set_mode || (task.is_in_place && holds_start_of_target(task))))
    return std::nullopt;
  if (!left) return Obstacle::unfinished;
  if (task.step.action == Action::set_mode)
    return left->kind == task.live.kind && left->mode == task.live.mode ? std::nullopt
                                                                        : std::optional(Obstacle::edited);
  // A folder is removed only if it is empty.
  if (task.live.is(Kind::folder) && left->is(Kind::folder)) return std::nullopt;
  const Piece& last = task.span->pieces.back();
  const bool is_as_left = changes::has_same_form(restorable(task.live), restorable(*left)) &&
                          (!left->is(Kind::file) || traces_.after(last).matches(task.step.path, task.live) ||
                           is_refreshed_index(last, live_side(task.step.path, task.live).content));
  return is_as_left && !has_edit_between(*task.span) ? std::nullopt : std::optional(Obstacle::edited);
}

std::optional<Obstacle> Planner::obstacle_for(const Task& task) const {
  const bool needs_content =
      task.step.action == Action::restore && task.trace != nullptr && !task.trace->stored;
  if (needs_content && task.source.empty()) return Obstacle::not_kept;
  if (is_protected(task)) return Obstacle::protected_file;
  if (const auto edit = later_edit(task)) return edit;
  if (needs_content && !task.trace->matches(task.source, task.source_state))
    return task.span->after() ? Obstacle::edited : Obstacle::unfinished;
  if (task.step.action == Action::set_mode) return std::nullopt;
  const Fd file = open_live(task.step.path, task.live);
  return file && changes::has_writer(file.get()) == true ? std::optional(Obstacle::in_use) : std::nullopt;
}

// Moving a file back overwrites nothing, so an edit since the move can go with it.
void Planner::carry_edits(Tasks& tasks) const {
  std::map<changes::Stamp, Task*> edited;  // By the version that the change left.
  for (auto& [path, task] : tasks.by_path) {
    const std::optional<State>& left = task.span->after();
    if (task.step.obstacle != Obstacle::edited || !task.live.is(Kind::file) || !left || !left->is(Kind::file))
      continue;
    const bool is_in_use = changes::has_writer(open_live(path, task.live).get()) == true;
    const bool can_be_refilled = task.trace == nullptr || task.trace->stored;
    if (whole_of(task).empty() && !task.is_in_place && !is_in_use && can_be_refilled)
      edited.emplace(left->stamp, &task);
  }
  for (auto& [path, task] : tasks.by_path) {
    if (edited.empty() || task.trace == nullptr || task.target.links > 1) continue;
    if (!task.live.is(Kind::absent) || task.span->after() != State()) continue;
    if (task.step.obstacle == Obstacle::blocked || is_protected(task) || !whole_of(task).empty()) continue;
    for (const changes::Stamp& stamp : task.trace->stamps) {
      const auto found = edited.extract(stamp);
      if (found.empty()) continue;
      Task& source = *found.mapped();
      task.source = source.step.path;
      task.source_state = source.live;
      task.carries_edit = true;
      if (source.live.mode != source.span->after().value_or(State()).mode)
        task.target.mode = restorable(source.live).mode;
      task.step.obstacle.reset();
      source.step.obstacle.reset();
      break;
    }
  }
}

bool Planner::is_empty_for_good(const Task& task) const {
  if (!task.span->loses_skipped_contents() || has_spans_below(spans_, task.step.path)) return false;
  if (!task.live.is(Kind::folder)) return true;
  const auto entries = changes::list_entries(open_exactly(task.step.path, O_RDONLY | O_DIRECTORY).get());
  return entries && entries->empty();
}

void tie_tasks(Tasks& tasks) {
  std::map<std::string, Obstacle> held_back;
  for (const auto& [path, task] : tasks.by_path) {
    const std::optional<Obstacle>& obstacle = task.step.obstacle;
    const std::string whole = obstacle ? whole_of(task) : "";
    if (whole.empty()) continue;
    if (can_overrule(*obstacle)) {
      held_back.emplace(whole, Obstacle::tied);
    } else if (whole == task.span->database) {
      // Most of a repository is better than none. Most of a database is worse.
      held_back[whole] = *obstacle;
    }
  }
  if (held_back.empty()) return;
  for (auto& [path, task] : tasks.by_path) {
    const auto found = held_back.find(whole_of(task));
    if (found == held_back.end()) continue;
    std::optional<Obstacle>& obstacle = task.step.obstacle;
    if (!obstacle || (can_overrule(*obstacle) && !can_overrule(found->second))) obstacle = found->second;
  }
}

std::vector<Step> Planner::impossible_steps(const Tasks& tasks) const {
  std::vector<Step> steps;
  for (const std::string& path : tasks.emptied) {
    const auto task = tasks.by_path.find(path);
    if (task == tasks.by_path.end() || !task->second.step.obstacle)
      steps.push_back({.path = path, .is_folder = true, .obstacle = Obstacle::emptied});
  }
  for (const std::string& path : gone_grants_) steps.push_back({.path = path, .obstacle = Obstacle::gone});
  for (const changes::NotKept& example : spans_.unrecorded_examples)
    steps.push_back({.path = example.path, .obstacle = Obstacle::not_kept});
  return steps;
}

Tasks Planner::tasks(const LentModes& lent) const {
  Tasks tasks;
  std::multimap<changes::FileId, const Task*> by_live_file;
  for (const auto& [path, span] : spans_.by_path) {
    // Inside a closed folder it is taken to be as it was left. It is looked at again once that has been
    // opened.
    Task task{.step = {.path = path},
              .span = &span,
              .target = restorable(span.before()),
              .live = live_state(path).value_or(span.after().value_or(State()))};
    if (lent.contains(path) && task.live.is(Kind::folder)) task.live.mode = lent.at(path);
    if (task.target.is(Kind::file)) task.trace = &traces_.before(span.pieces.front());
    if (is_empty_for_good(task)) tasks.emptied.insert(path);
    const auto action = action_for(task);
    if (!action) {
      if (task.trace != nullptr && task.target.links > 1 && task.trace->matches(path, task.live))
        tasks.linkable.emplace(task.target.stamp, path);
      continue;
    }
    task.step.action = *action;
    task.step.is_folder = (*action == Action::remove ? task.live : task.target).is(Kind::folder);
    task.step.seen = seen_of(task.live);
    task.step.is_deleted_since =
        task.live.is(Kind::absent) && span.after() && !span.after()->is(Kind::absent);
    task.is_in_place =
        *action == Action::restore && task.target.is(Kind::file) && task.live.is(Kind::file) &&
        (was_written_through_a_link(task) || std::ranges::count(span.recording().origin().roots, path) > 0);
    const Task& added = tasks.by_path.emplace(path, std::move(task)).first->second;
    if (*action != Action::set_mode) by_live_file.emplace(added.live.stamp.file, &added);
  }
  std::set<const Task*> taken;
  for (auto& [path, task] : tasks.by_path) {
    if (task.step.action == Action::restore && (task.target.is(Kind::file) || task.target.is(Kind::folder)))
      find_source(task, by_live_file, taken);
    if (!task.source.empty()) tasks.emptied.erase(path);
    task.step.obstacle = task.live.is(Kind::absent) && is_blocked(path, tasks.by_path) ? Obstacle::blocked
                                                                                       : obstacle_for(task);
  }
  carry_edits(tasks);
  find_other_names(tasks, spans_);
  spare_git_objects(tasks.by_path);
  tie_tasks(tasks);
  return tasks;
}

Sets sets_to_undo(const std::vector<const SetsOfChange*>& changes, int64_t since) {
  Sets sets;
  for (const SetsOfChange* change : changes) {
    std::ranges::copy_if(change->sets, std::back_inserter(sets), [&](const StoredSet* set) {
      return !set->recording->origin().is_command || set->recording->is_undo() ||
             std::cmp_greater_equal(set->time / 1'000'000, since);
    });
  }
  std::ranges::sort(sets, std::less());  // They lie in one list, in order of time.
  return sets;
}

size_t Plan::conflicts() const {
  return std::ranges::count_if(
      steps, [](const Step& step) { return step.obstacle && can_overrule(*step.obstacle); });
}

Result<Plan> plan_undo(const Folders& folders, const Selection& selection) {
  const History history(folders, selection);
  const auto chosen = TRY(choose_changes(history, selection));
  Plan plan{.selection = selection, .problems = history.problems()};
  Strings ids;
  for (const SetsOfChange* change : chosen) {
    ids.push_back(change->id);
    plan.changes.push_back(
        history.summarize(*change, history.spans_of(change->sets), kPathsOfAPlannedChange));
  }
  const Planner planner(history, sets_to_undo(chosen, selection.since), ids);
  const Tasks tasks = planner.tasks();
  plan.steps.reserve(tasks.by_path.size());

  DiffBatch batch;
  Sha256 digest;
  digest.update(join(ids, " "));
  for (const auto& [path, task] : tasks.by_path) {
    if (!task.step.obstacle && tasks.emptied.contains(path)) continue;
    Step& step = plan.steps.emplace_back(task.step);
    digest.update(fmt::format("{} {} {} {} {}\n", path.size(), path, spelling(step.action), step.seen,
                              step.obstacle ? spelling(*step.obstacle) : ""));
    if (!step.obstacle || !can_overrule(*step.obstacle) || step.obstacle == Obstacle::tied) continue;
    Side target{task.target, task.trace != nullptr ? task.trace->open() : std::nullopt};
    if (step.action == Action::set_mode) target.content = live_side(path, task.live).content;
    if (!target.content) target.content = live_side(task.source, task.source_state).content;
    batch.add(live_side(path, task.live), target, step.note, step.diff);
  }
  TRY(batch.finish());
  std::ranges::move(planner.impossible_steps(tasks), std::back_inserter(plan.steps));
  plan.fingerprint = to_hex(digest.finish());
  return plan;
}

}  // namespace bulkhead::undo
