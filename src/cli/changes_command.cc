#include <unistd.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "cli/change_options.h"
#include "cli/confirm.h"
#include "cli/option_values.h"
#include "host/changes/change_store.h"
#include "lib/base/paths.h"
#include "model/policy/command_names.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kChangesListed = 20;
constexpr size_t kPathsNamed = 3;
constexpr size_t kLongestPathList = 100;

// The user's own files. A .git is named only where nothing else changed.
std::string first_paths(const undo::Change& change, const Caller& caller) {
  uint64_t unnamed = change.added + change.modified + change.deleted;
  for (const auto& [effect, count] : change.in_git) unnamed -= count;
  Strings paths;
  Strings names;
  for (const undo::ChangedPath& path : change.paths) {
    if (!undo::git_folder_of(path.path, path.is_folder).empty()) continue;
    if (std::ranges::none_of(paths, [&](const std::string& named) { return is_within(named, path.path); })) {
      const std::string name =
          visible(show_changed_path(path.path, path.is_folder, caller), kLongestPathList);
      if (names.size() == kPathsNamed ||
          (!names.empty() && join(names, ", ").size() + name.size() > kLongestPathList))
        break;
      paths.push_back(path.path);
      names.push_back(name);
    }
    --unnamed;
  }
  if (names.empty()) {
    const undo::ChangedPath& first = change.paths.front();
    const std::string folder(undo::git_folder_of(first.path, first.is_folder));
    names.push_back(visible(show_changed_path(folder, true, caller), kLongestPathList));
  }
  return join(names, ", ") + (unnamed > 0 ? ", ..." : "");
}

std::string why_none_listed(const undo::Selection& selection, const Caller& caller) {
  if (!selection.server.empty() &&
      undo::list_changes(caller.folders, {.server = selection.server}, 1).changes.empty()) {
    Strings servers;
    for (const undo::Change& change : undo::list_changes(caller.folders, {}, kChangesListed).changes) {
      if (change.undoes.empty()) servers.emplace_back(policy::without_command_digest(change.server));
    }
    const auto nearest = nearest_word(selection.server, servers);
    return fmt::format("no server named {} has changes in any project{}", visible(selection.server),
                       nearest ? fmt::format("; did you mean {}?", visible(*nearest)) : "");
  }
  return fmt::format("no such changes are kept{}",
                     selection.project.empty() ? "" : " for this project; --all looks in every project");
}

Result<std::string> changes_list(const Arguments& arguments, const Caller& caller,
                                 const undo::Selection& selection) {
  const uint64_t limit =
      TRY(count_option(arguments, "last", selection.since != 0 ? SIZE_MAX : kChangesListed));
  if (limit == 0) return fail_usage("--last takes a count of 1 or more");
  const undo::Listing listing = undo::list_changes(caller.folders, selection, limit);
  for (const std::string& problem : listing.problems) say("{}", visible(problem));
  if (arguments.has("json")) {
    JsonArray changes;
    for (const undo::Change& change : listing.changes) changes.push_back(undo::change_to_json(change));
    return to_pretty_json(JsonObject{{"changes", std::move(changes)}, {"more", listing.has_more}});
  }
  if (listing.has_more && !arguments.has("last"))
    say("showing the last {} changes; --last COUNT shows more", limit);
  if (listing.changes.empty()) say("{}", why_none_listed(selection, caller));
  const Palette palette(caller.environment);
  std::vector<Strings> rows;
  for (const undo::Change& change : std::views::reverse(listing.changes))
    rows.emplace_back(change_cells(change, palette)).push_back(first_paths(change, caller));
  return format_table(rows);
}

std::string change_heading(const undo::Change& change, const Caller& caller, const Palette& palette) {
  std::string text = join(change_cells(change, palette), "  ") + "\n";
  if (change.calls.size() > 1)
    text += "Several calls were under way, and any of them may have made this change.\n";
  if (!change.is_finished)
    text += "It is still under way, or its recorder was killed. Later edits cannot be told from it.\n";
  if (!change.launch.empty()) {
    text += fmt::format("Journal: bulkhead log --launch {}{}\n", visible(change.launch),
                        change.calls.size() == 1 ? fmt::format(" --call {}", change.calls.front().call) : "");
  }
  Strings skipped;
  for (const std::string& folder : change.skipped) skipped.push_back(show_changed_path(folder, true, caller));
  if (!skipped.empty())
    text += fmt::format("Not recorded, by undo.skip: what it changed in {}\n", join(skipped, ", "));
  return text;
}

// Git's settings and hooks decide what it runs, so they are shown like the user's files.
bool is_bookkeeping(const undo::ChangedPath& path) {
  const bool is_hook = file_name(parent_path(path.path)) == "hooks" && !path.path.ends_with(".sample");
  return !undo::git_folder_of(path.path, path.is_folder).empty() && !path.not_kept && !is_hook &&
         !file_name(path.path).starts_with("config");
}

Result<std::string> changes_show(const Arguments& arguments, const Caller& caller,
                                 const undo::Selection& selection) {
  const undo::Change change = TRY(undo::describe_change(caller.folders, selection));
  if (arguments.has("json")) return to_pretty_json(undo::change_to_json(change));
  const Palette palette(caller.environment);
  std::string text = change_heading(change, caller, palette) + "\n";
  std::map<std::string_view, uint64_t> folded;
  for (const undo::ChangedPath& path : change.paths) {
    if (folds_git(selection) && is_bookkeeping(path)) {
      ++folded[undo::git_folder_of(path.path, path.is_folder)];
      continue;
    }
    text += fmt::format("{:<9} {}", spelling(path.effect),
                        palette.paint(Tone::strong, show_changed_path(path.path, path.is_folder, caller)));
    if (path.not_kept)
      text += palette.paint(Tone::bad, fmt::format("  not kept: {}", changes::explain(*path.not_kept)));
    if (!path.note.empty() && !path.not_kept)
      text += palette.paint(Tone::faint, fmt::format("  ({})", path.note));
    text += "\n" + format_diff(path.diff, palette);
  }
  for (const auto& [folder, count] : folded) text += format_git_folder("changed", folder, count, caller);
  return text;
}

Result<int> run_changes(const Arguments& arguments, const Caller& caller) {
  const undo::Selection selection = TRY(select_changes(arguments, caller));
  const auto written = write_all(
      STDOUT_FILENO, TRY((selection.id.empty() ? changes_list : changes_show)(arguments, caller, selection)));
  if (!written && written.error().code != EPIPE) return Failure(written.error());
  return 0;
}

}  // namespace

Command changes_command() {
  return {
      .name = "changes",
      .summary = "List what calls changed in files, or show one change's diff",
      .operands = "[ID]",
      .most_operands = 1,
      .options = {{"since", "TIME", "From this age (15m, 2h, 7d) or UTC time"},
                  kChangedPathOption,
                  kChangingServerOption,
                  kEveryProjectOption,
                  {"last", "COUNT", "This many of the newest changes (default 20)"},
                  kJsonOption},
      .examples = {"bulkhead changes", "bulkhead changes 3f9a1c07", "bulkhead changes --path src --since 2h"},
      .run = run_changes};
}

}  // namespace bulkhead::cli
