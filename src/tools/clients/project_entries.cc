#include "tools/clients/project_entries.h"

#include <algorithm>
#include <set>

#include "host/policy_file/edit_file.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/launcher/launcher_grammar.h"
#include "model/policy/entry_json.h"
#include "model/policy/parse_policy.h"
#include "model/policy/policy_edit.h"
#include "tools/clients/configured_server.h"

namespace bulkhead::clients {
namespace {

constexpr std::string_view kNewEntriesFile =
    "# What this project's MCP servers need. It grants nothing by itself: review it with `bulkhead wrap "
    "--adopt`.\n"
    "version = 1\n";

std::string with_workspace(std::string text, const std::string& project) {
  for (size_t at = 0; !project.empty() && (at = text.find(project, at)) != std::string::npos; ++at) {
    const size_t end = at + project.size();
    const bool begins_path = at == 0 || std::string_view("=:,;\"' ").contains(text[at - 1]) ||
                             std::string_view(text).substr(0, at).ends_with("://");
    if (begins_path && (end == text.size() || text[end] == '/'))
      text.replace(at, project.size(), "${workspace}");
  }
  return text;
}

// An entry may spell the project in full, or from "~".
std::string with_placeholders(const std::string& text, const std::string& project, const std::string& home) {
  return abbreviate_home(with_workspace(with_workspace(text, project), abbreviate_home(project, home)), home);
}

// Two spellings of the project have become one.
void remove_repeats(Strings& paths) {
  std::set<std::string> seen;
  std::erase_if(paths, [&](const std::string& path) {
    return !seen.insert(path.ends_with('/') ? path : path + "/").second;
  });
}

void put_placeholders(Json& value, const std::string& project, const std::string& home) {
  if (value.is_string()) {
    value = with_placeholders(std::string(value.get_string()), project, home);
  } else if (value.is_array()) {
    for (Json& item : value.get_array()) put_placeholders(item, project, home);
  } else if (value.is_object()) {
    for (auto& item : value.get_object()) put_placeholders(item.value(), project, home);
  }
}

// A repository may have put a symlink there, to a file of the user's.
Result<std::string> entries_file_in(const std::string& project) {
  std::string file = join_path(project, kProjectEntriesFile);
  if (read_link(file)) return fail("{} is a symlink; put a file in its place", visible(file));
  return file;
}

}  // namespace

std::optional<std::string> find_project_entries(const std::string& folder, const Caller& caller) {
  for (std::string place = fold_path(folder); !is_within(caller.folders.home, place);
       place = parent_path(place)) {
    if (std::string file = join_path(place, kProjectEntriesFile); path_exists(file)) return file;
    if (path_exists(join_path(place, ".git"))) break;
  }
  return std::nullopt;
}

std::string advice_to_adopt(const std::string& folder, const Caller& caller) {
  const auto file = find_project_entries(folder, caller);
  return file ? "bulkhead wrap --adopt " + visible(shell_quote(*file)) : "";
}

Result<std::vector<policy::Entry>> read_project_entries(const std::string& file) {
  const std::string bytes = TRY(read_config({.path = file}));
  return TRY(policy::parse(bytes, file)).servers;
}

Result<policy::Entry> portable_entry(const policy::Entry& entry, const std::string& project,
                                     const std::string& home) {
  using enum launcher::Family;
  policy::Entry portable = entry;
  portable.dev = false;  // Whose code it is differs from user to user.
  // A launcher under a version manager's folder is elsewhere for a colleague, and on their PATH.
  Strings command = entry.command();
  if (launcher::parse_command_line(command, {npm_package, pypi_package, uv_run, node}) &&
      is_within(command[0], home) && (project.empty() || !is_within(command[0], project)))
    command[0] = std::string(file_name(command[0]));
  portable.set_command(std::move(command));
  Json keys = policy::entry_to_json(portable);
  put_placeholders(keys, project, home);
  if (to_json(keys).contains(home + "/"))
    return fail(
        "it has a path in your home folder within a longer value, which would not work for a colleague");
  portable = TRY(policy::entry_from_json(entry.name, keys));
  remove_repeats(portable.read);
  remove_repeats(portable.write);
  return portable;
}

Result<> publish_entry(const policy::Entry& portable, const std::string& project) {
  const std::string file = TRY(entries_file_in(project));
  if (!path_exists(file)) TRY(replace_file(file, kNewEntriesFile, 0644));
  return policy::edit_file(file, [&](std::string_view text) { return policy::with_entry(text, portable); });
}

Result<> withdraw_entry(const std::string& name, const std::string& project) {
  const std::string file = TRY(entries_file_in(project));
  if (!path_exists(file)) return {};
  const std::vector<policy::Entry> entries = TRY(read_project_entries(file));
  if (std::ranges::count(entries, name, &policy::Entry::name) == 0) return {};
  if (entries.size() == 1) return remove_tree(file);
  return policy::edit_file(file, [&](std::string_view text) { return policy::without_entry(text, name); });
}

}  // namespace bulkhead::clients
