#include "cli/change_options.h"

#include <algorithm>

#include "cli/option_values.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::cli {
namespace {

// The store knows files by their resolved folders. The file itself may be gone, or be a symlink.
std::string with_resolved_folders(const std::string& path) {
  if (path == "/") return path;
  const std::string folder = parent_path(path);
  const auto resolved = real_path(folder);
  return join_path(resolved ? *resolved : with_resolved_folders(folder), file_name(path));
}

}  // namespace

Result<undo::Selection> select_changes(const Arguments& arguments, const Caller& caller) {
  undo::Selection selection{.id = arguments.operands.empty() ? "" : ascii_lower(arguments.operands.front()),
                            .server = arguments.value("server"),
                            .since = TRY(time_option(arguments, "since"))};
  if (!arguments.operands.empty() && selection.id.empty())
    return fail_usage("the ID is empty; `bulkhead changes` lists them");
  if (!selection.id.empty() && selection.since != 0)
    return fail_usage("give either an ID or --since, not both");
  for (const std::string& given : arguments.all("path")) {
    if (given.empty()) return fail_usage("--path needs a file or a folder");
    const std::string path =
        fold_path(join_path(caller.working_folder, expand_home(given, caller.folders.home)));
    // Each reading of it, since the symlinks on the way may be the user's or the very thing to undo.
    selection.paths.insert(selection.paths.end(), {path, with_resolved_folders(path)});
    if (const auto resolved = real_path(path); resolved && is_folder(path))
      selection.paths.push_back(*resolved);
  }
  if (selection.id.empty() && selection.paths.empty() && !arguments.has("all"))
    selection.project = undo::project_of(caller);
  return selection;
}

std::string show_changed_path(const std::string& path, bool is_folder, const Caller& caller) {
  const std::string& here = caller.working_folder;
  const bool is_below = here != "/" && path != here && is_within(path, here);
  return visible(is_below ? path.substr(here.size() + 1) : abbreviate_home(path, caller.folders.home)) +
         (is_folder ? "/" : "");
}

bool folds_git(const undo::Selection& selection) {
  return std::ranges::all_of(selection.paths,
                             [](const std::string& path) { return undo::git_folder_of(path, true).empty(); });
}

std::string format_git_folder(std::string_view verb, std::string_view folder, uint64_t count,
                              const Caller& caller) {
  return fmt::format("{:<9} {}  ({} path{} of git's own; --path with this folder lists them)\n", verb,
                     show_changed_path(std::string(folder), true, caller), count, count == 1 ? "" : "s");
}

Strings change_cells(const undo::Change& change, const Palette& palette) {
  using enum undo::Effect;
  Strings counts;
  uint64_t all_in_git = 0;
  for (const auto& [effect, count] :
       {std::pair{added, change.added}, {modified, change.modified}, {deleted, change.deleted}}) {
    const uint64_t in_git = change.in_git.contains(effect) ? change.in_git.at(effect) : 0;
    if (count > in_git) counts.push_back(fmt::format("{} {}", count - in_git, spelling(effect)));
    all_in_git += in_git;
  }
  if (all_in_git > 0) counts.push_back(fmt::format("{} in .git", all_in_git));
  if (change.not_kept > 0)
    counts.push_back(palette.paint(Tone::bad, fmt::format("{} not kept", change.not_kept)));
  if (change.calls.size() > 1) counts.push_back(palette.paint(Tone::warning, "ambiguous"));
  if (!change.is_finished) counts.push_back(palette.paint(Tone::warning, "unfinished"));
  if (change.is_undone) counts.push_back(palette.paint(Tone::good, "undone"));
  return {palette.paint(Tone::strong, change.id), palette.paint(Tone::faint, format_time(change.time)),
          undo::describe_cause(change), join(counts, ", ")};
}

}  // namespace bulkhead::cli
