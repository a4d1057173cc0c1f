#include "tools/console/change_views.h"

#include <algorithm>
#include <utility>

#include "host/changes/change_store.h"
#include "lib/base/paths.h"

namespace bulkhead::console {
namespace {

constexpr size_t kMostFiles = 100;
constexpr size_t kMostNames = 5;
constexpr size_t kMostDiffLines = 1000;
constexpr size_t kMostDiffBytes = 64 << 10;
constexpr size_t kLongestToolName = 100;

// Shows paths from the project that a change was made in.
class PathNames {
 public:
  PathNames(const std::string& workspace, const Folders& folders)
      : workspace_(workspace), home_(folders.home) {}
  PathNames(const undo::Plan& plan, const Folders& folders)
      : PathNames(plan.changes.empty() ? "" : plan.changes.front().workspace, folders) {}

  std::string of(const std::string& path, bool is_folder) const {
    const bool is_inside = !workspace_.empty() && path.starts_with(workspace_ + "/");
    std::string name = is_inside ? path.substr(workspace_.size() + 1) : abbreviate_home(path, home_);
    // A folder called "~" must not pass for the home folder.
    if (is_inside && name.starts_with('~')) name.insert(0, "./");
    return visible(name) + (is_folder ? "/" : "");
  }

 private:
  std::string workspace_;
  std::string home_;
};

JsonObject view_of_file(const std::string& name, std::string_view label, const std::string& note,
                        const std::vector<trust::DiffLine>& diff) {
  JsonArray lines;
  for (size_t bytes = 0; lines.size() < std::min(diff.size(), kMostDiffLines) && bytes < kMostDiffBytes;) {
    const auto& [sign, text] = diff[lines.size()];
    bytes += text.size();
    lines.push_back(JsonObject{{"sign", std::string(1, sign)}, {"text", text}});
  }
  const bool is_cut = lines.size() < diff.size();
  return {{"name", name},  {"label", label},   {"note", note},
          {"diff", lines}, {"is_cut", is_cut}, {"warning", ""}};
}

JsonObject view_of_change(const undo::Change& change, const Folders& folders) {
  const PathNames names(change.workspace, folders);
  JsonArray calls;
  for (const changes::Cause& cause : change.calls)
    calls.push_back(JsonObject{{"call", cause.call}, {"tool", visible(cause.tool, kLongestToolName)}});
  Strings first_names;
  for (const undo::ChangedPath& one : change.paths) {
    if (first_names.size() < kMostNames) first_names.push_back(names.of(one.path, one.is_folder));
  }
  Strings skipped;
  for (const std::string& folder : change.skipped) {
    if (skipped.size() < kMostNames) skipped.push_back(names.of(folder, true));
  }
  return {{"id", change.id},
          {"time", format_time(change.time)},
          {"server", visible(change.server)},
          {"project", visible(abbreviate_home(change.workspace, folders.home))},
          {"user", visible(change.user)},
          {"calls", calls},
          {"is_command", change.is_command},
          {"undoes", to_json_array(change.undoes)},
          {"is_undone", change.is_undone},
          {"is_finished", change.is_finished},
          {"added", change.added},
          {"modified", change.modified},
          {"deleted", change.deleted},
          {"not_kept", change.not_kept},
          {"first_names", to_json_array(first_names)},
          {"skipped", to_json_array(skipped)},
          {"skipped_count", change.skipped.size()}};
}

template <typename Test>
JsonObject view_of_steps(const std::vector<undo::Step>& steps, const PathNames& names, Test is_wanted) {
  JsonArray files;
  size_t total = 0;
  for (const undo::Step& step : steps) {
    if (!is_wanted(step.obstacle) || ++total > kMostFiles) continue;
    JsonObject file =
        view_of_file(names.of(step.path, step.is_folder), spelling(step.action), step.note, step.diff);
    if (step.obstacle) file["warning"] = undo::explain(step);
    files.push_back(std::move(file));
  }
  return {{"files", files}, {"total", total}};
}

}  // namespace

JsonObject view_of_listing(const undo::Listing& listing, const Folders& folders) {
  JsonArray changes;
  for (const undo::Change& change : listing.changes) changes.push_back(view_of_change(change, folders));
  return {{"changes", changes}, {"more", listing.has_more}, {"problems", to_json_array(listing.problems)}};
}

JsonObject view_of_files(undo::Change change, size_t skipped, const Folders& folders) {
  std::ranges::sort(change.paths, {}, [](const undo::ChangedPath& one) {
    return std::pair(!one.not_kept, std::string_view(one.path));
  });
  const PathNames names(change.workspace, folders);
  JsonArray files;
  for (size_t at = skipped; at < change.paths.size() && files.size() < kMostFiles; ++at) {
    const undo::ChangedPath& one = change.paths[at];
    JsonObject file =
        view_of_file(names.of(one.path, one.is_folder), spelling(one.effect), one.note, one.diff);
    if (one.not_kept) file["warning"] = fmt::format("not kept: {}", changes::explain(*one.not_kept));
    files.push_back(std::move(file));
  }
  return {{"files", files}, {"total", change.paths.size()}};
}

JsonObject view_of_plan(const undo::Plan& plan, const Folders& folders) {
  const PathNames names(plan, folders);
  return {
      {"shown", plan.fingerprint},
      {"problems", to_json_array(plan.problems)},
      {"simple", view_of_steps(plan.steps, names, [](auto obstacle) { return !obstacle; })},
      {"conflicts", view_of_steps(plan.steps, names,
                                  [](auto obstacle) { return obstacle && undo::can_overrule(*obstacle); })},
      {"impossible", view_of_steps(plan.steps, names, [](auto obstacle) {
         return obstacle && !undo::can_overrule(*obstacle);
       })}};
}

bool shows_every_conflict(const undo::Plan& plan) { return plan.conflicts() <= kMostFiles; }

JsonObject view_of_outcome(const undo::Outcome& outcome, const undo::Plan& plan, const Folders& folders) {
  return {{"id", outcome.id},
          {"done", outcome.done},
          {"left", view_of_steps(outcome.left, PathNames(plan, folders), [](auto /*any*/) { return true; })}};
}

}  // namespace bulkhead::console
