#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/trust/diff.h"
#include "lib/base/environment.h"
#include "lib/changes/change_summary.h"
#include "lib/json/json.h"
#include "model/policy/policy.h"

// Lists, shows and takes back what sandboxes changed in files, for the command line and the console: see
// docs/undo.md. Paths and tools' names are a server's text, so pass them through visible(). The JSON forms at
// the end have been.
namespace bulkhead::undo {

// What a change did to a path.
enum class Effect { added, modified, deleted, mode };
constexpr auto spellings(Effect /*any*/) {
  return std::to_array<std::string_view>({"added", "modified", "deleted", "mode"});
}

struct ChangedPath {
  std::string path;
  Effect effect = Effect::modified;
  bool is_folder = false;
  std::optional<changes::NotKept::Why> not_kept;
  // The rest is filled in only where diffs are asked for.
  std::string note;  // What the lines do not show, such as "mode 644 to 755". Safe to show.
  std::vector<trust::DiffLine> diff;
};

// The .git folder that is or holds the path. Empty if there is none.
std::string_view git_folder_of(std::string_view path, bool is_folder);

// All that one call, one `exec` or one undo changed.
struct Change {
  std::string id;
  int64_t time = 0;  // In milliseconds. Selecting from this time on covers all of it.
  std::string server;
  std::string launch;
  std::string workspace;
  std::string user;
  std::vector<changes::Cause> calls;  // With several, any of them may have made it.
  bool is_command = false;
  Strings undoes;  // Not empty if it is an undo.
  bool is_undone = false;
  bool is_finished = true;  // False if its recorder was killed, so that later edits cannot be told from it.
  uint64_t added = 0;
  uint64_t modified = 0;
  uint64_t deleted = 0;
  uint64_t not_kept = 0;
  std::map<Effect, uint64_t> in_git;  // How many of the first three counts are of paths in a .git.
  Strings skipped;                    // Folders in which it changed something that was not recorded.
  std::vector<ChangedPath> paths;     // In a list, only a few: files first, and those of a .git last.
};

// Each member that is set narrows it.
struct Selection {
  std::string id;       // Or the first four or more of its digits.
  std::string project;  // From project_of().
  std::string server;
  int64_t since = 0;  // In milliseconds.
  Strings paths;      // Absolute and resolved. A folder stands for all in it.
};

// The work tree that the working folder lies in, or else that folder.
std::string project_of(const Caller& caller);

struct Listing {
  std::vector<Change> changes;  // Newest first.
  bool has_more = false;
  Strings problems;  // Records that could not be read.
};

Listing list_changes(const Folders& folders, const Selection& selection, size_t limit);

// The change with selection.id, with its paths and their diffs. It forks a confined parser.
Result<Change> describe_change(const Folders& folders, const Selection& selection);

enum class Action { restore, remove, set_mode };
constexpr auto spellings(Action /*any*/) {
  return std::to_array<std::string_view>({"restore", "remove", "set-mode"});
}

// Why a step is not simply taken.
enum class Obstacle {
  // The user may overrule these.
  edited,          // Someone has changed it since.
  unfinished,      // The change was never sealed, so that cannot be ruled out.
  in_use,          // A program has it open for writing.
  tied,            // Another file of the same database or .git has a conflict.
  protected_file,  // This machine would run or trust what is put back.
  // Nobody can overrule these.
  not_kept,
  blocked,    // A symlink or a file stands where one of its folders was.
  not_empty,  // A folder holds something that the change did not put there.
  emptied,    // A skipped folder comes back without its files.
  gone,       // The path is a grant that no longer exists.
  failed,
};
constexpr auto spellings(Obstacle /*any*/) {
  return std::to_array<std::string_view>({"edited", "unfinished", "in-use", "tied", "protected", "not-kept",
                                          "blocked", "not-empty", "emptied", "gone", "failed"});
}
constexpr bool can_overrule(Obstacle obstacle) { return obstacle <= Obstacle::protected_file; }

struct Step {
  std::string path;
  Action action = Action::restore;
  bool is_folder = false;
  std::optional<Obstacle> obstacle;
  bool is_deleted_since = false;  // The change left something here, and now there is nothing.
  std::string seen;               // Stands for what was at the path when this was planned.
  // For an obstacle that can be overruled: from what is there now to what would be put back.
  std::string note;
  std::vector<trust::DiffLine> diff;
};

// Of a step that has an obstacle.
std::string_view explain(const Step& step);

struct Plan {
  Selection selection;
  std::vector<Change> changes;  // Newest first.
  std::vector<Step> steps;      // By path. None if all is already as it was.
  // Differs whenever the steps or their files do. Whoever plans again before applying compares it.
  std::string fingerprint;
  Strings problems;  // Records that could not be read.

  size_t conflicts() const;  // Steps with an obstacle that can be overruled.
};

// With neither an ID nor a time, of the latest selected change that is no undo and that no undo has dealt
// with. It changes nothing, and forks a confined parser if there are conflicts.
Result<Plan> plan_undo(const Folders& folders, const Selection& selection);

enum class Conflicts { leave, overwrite };

struct Outcome {
  std::string id;  // Of the undo, which is a change itself. Empty if it changed nothing.
  uint64_t done = 0;
  std::vector<Step> left;  // Each with its obstacle, and in `note` the error of one that failed.

  bool is_complete() const;  // A new folder that stays because it holds other files does not count.
};

// Only conflicts that `plan` shows are overwritten, and only if the file is still as it was then.
Result<Outcome> apply_undo(const Folders& folders, const policy::Policy& policy, const Plan& plan,
                           Conflicts conflicts);

// "files #3 write_file", "exec make" or "undo of 1a2b3c4d". Safe to show.
std::string describe_cause(const Change& change);

JsonObject change_to_json(const Change& change);
JsonObject plan_to_json(const Plan& plan);
JsonObject outcome_to_json(const Outcome& outcome);

}  // namespace bulkhead::undo
