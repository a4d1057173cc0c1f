#include <fcntl.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "host/changes/change_retention.h"
#include "host/changes/change_store.h"
#include "host/changes/stored_sets.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/changes/store_usage.h"
#include "tools/undo/live_files.h"
#include "tools/undo/restorer.h"
#include "tools/undo/undo.h"

namespace bulkhead::undo {
namespace {

using Chosen = std::vector<const SetsOfChange*>;

changes::Origin origin_of_undo(const Chosen& chosen) {
  changes::Origin origin{.workspace = chosen.front()->sets.back()->recording->origin().workspace,
                         .is_command = true};
  std::set<std::string> roots;
  for (const SetsOfChange* change : chosen) {
    origin.undoes.push_back(change->id);
    for (const StoredSet* set : change->sets)
      roots.insert(set->recording->origin().roots.begin(), set->recording->origin().roots.end());
  }
  origin.roots.assign(roots.begin(), roots.end());
  return origin;
}

// The user has agreed to what the plan showed, and to nothing else.
void hold_to_plan(Tasks& tasks, const Plan& plan, Conflicts conflicts) {
  std::map<std::string_view, const Step*> shown;
  for (const Step& step : plan.steps) shown.emplace(step.path, &step);
  for (auto& [path, task] : tasks.by_path) {
    const auto found = shown.find(path);
    std::optional<Obstacle>& obstacle = task.step.obstacle;
    if (conflicts == Conflicts::overwrite && obstacle && can_overrule(*obstacle) && found != shown.end() &&
        found->second->obstacle == obstacle && found->second->seen == task.step.seen)
      obstacle.reset();
  }
  tie_tasks(tasks);
}

void mark_changes(const Chosen& chosen, const Sets& sets, const Strings& paths, const std::string& by,
                  bool is_partial) {
  std::map<std::string, std::map<std::string, changes::UndoneMark>> by_recording;
  for (const SetsOfChange* change : chosen) {
    if (!std::ranges::binary_search(sets, change->sets.front(), std::less())) continue;
    auto& marks = by_recording[change->sets.front()->recording->folder];
    const changes::UndoneMark mark{by, change->sets.back()->time, is_partial};
    if (paths.empty()) marks[change->id] = mark;
    for (const std::string& path : paths) marks[changes::path_mark_key(change->id, path)] = mark;
  }
  // Without its mark a change is only offered again, with nothing left to do.
  for (const auto& [folder, marks] : by_recording) std::ignore = changes::mark_undone(folder, marks);
}

}  // namespace

bool Outcome::is_complete() const {
  return std::ranges::all_of(left, [](const Step& step) {
    return step.obstacle == Obstacle::not_empty && step.action == Action::remove;
  });
}

Result<Outcome> apply_undo(const Folders& folders, const policy::Policy& policy, const Plan& plan,
                           Conflicts conflicts) {
  if (plan.changes.empty()) return Outcome();
  const Fd lock = TRY(lock_path(changes::store_lock_path(changes::store_folder(folders))));
  const History history(folders, plan.selection);
  clean_up_after_killed_undos(history);
  Chosen chosen;
  for (const Change& change : plan.changes) {
    const auto found = std::ranges::find(history.selected(), change.id, &SetsOfChange::id);
    if (found == history.selected().end()) return fail("change {} is no longer kept", change.id);
    chosen.push_back(&*found);
  }
  const Sets sets = sets_to_undo(chosen, plan.selection.since);
  const changes::Origin origin = origin_of_undo(chosen);
  const Planner planner(history, sets, origin.undoes);

  const auto recording = changes::Recording::begin(folders, policy, origin);
  if (!recording)
    return fail("{}; nothing was changed, since the undo could not have been undone",
                recording.error().message);
  // A store that a server has filled must not stand in the way of undoing what it did.
  const changes::Allowance allowance{
      .most_bytes = 2 * (changes::read_usage((*recording)->usage()) + policy.undo.max_size),
      .roots = origin.roots};
  changes::Recorder recorder =
      TRY(changes::Recorder::create(TRY(open_file((*recording)->folder(), O_RDONLY | O_DIRECTORY)),
                                    (*recording)->usage(), allowance, open_even_if_closed));
  Restorer restorer(recorder, parent_path((*recording)->folder()));
  restorer.open_folders(planner.spans());
  Tasks tasks = planner.tasks(restorer.lent());
  hold_to_plan(tasks, plan, conflicts);
  restorer.run(tasks);
  restorer.close_folders();

  Outcome outcome;
  if (const auto sealed = recorder.seal()) outcome.id = (*recording)->take(*sealed);
  for (const auto& [path, task] : tasks.by_path) {
    if (task.step.obstacle) outcome.left.push_back(task.step);
  }
  outcome.done = tasks.by_path.size() - outcome.left.size();
  std::ranges::move(planner.impossible_steps(tasks), std::back_inserter(outcome.left));
  const bool can_do_more = std::ranges::any_of(outcome.left, [](const Step& step) {
    return step.obstacle != Obstacle::not_kept && step.obstacle != Obstacle::emptied &&
           (step.obstacle != Obstacle::not_empty || step.action != Action::remove);
  });
  // After these the user is told to run the same command again, which must then take the same change.
  const bool is_to_be_repeated = std::ranges::any_of(outcome.left, [](const Step& step) {
    return step.obstacle == Obstacle::failed || step.obstacle == Obstacle::gone;
  });
  if (!is_to_be_repeated) mark_changes(chosen, sets, plan.selection.paths, outcome.id, can_do_more);
  return outcome;
}

}  // namespace bulkhead::undo
