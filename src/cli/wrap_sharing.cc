#include "cli/wrap_sharing.h"

#include <algorithm>
#include <set>

#include "cli/confirm.h"
#include "cli/wrap_report.h"
#include "host/monitor/managed_entry.h"
#include "host/plan/compile.h"
#include "host/plan/interpreters.h"
#include "host/plan/resolved_path.h"
#include "host/policy_file/edit_file.h"
#include "host/policy_file/load.h"
#include "host/secrets/store.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "model/managed/binding.h"
#include "model/managed/weakening_table.h"
#include "model/pins/canonical.h"
#include "model/policy/entry_json.h"
#include "model/policy/policy_edit.h"
#include "tools/clients/project_entries.h"

namespace bulkhead::cli {
namespace {

// By where each leads, since a repository brings its own symlinks. A sandbox is also given the code that its
// command names.
Strings paths_outside(const policy::Entry& entry, const std::string& project, const Caller& caller) {
  const std::string inside = plan::follow(project).path;
  Strings warnings;
  const auto place_of = [&](const std::string& written, const std::string& base) {
    const auto expanded = plan::expand(written, caller, project);
    return expanded ? plan::follow(join_path(base, *expanded)).path : written;
  };
  const auto warn = [&](const std::string& written, const std::string& place) {
    if (is_within(place, inside)) return;
    const std::string shown = abbreviate_home(place, caller.folders.home);
    warnings.push_back(shown == written || place == written
                           ? written + " is outside the project"
                           : fmt::format("{} leads to {}, which is outside the project", written, shown));
  };
  for (const Strings* paths : {&entry.read, &entry.write}) {
    for (const std::string& path : *paths) warn(path, place_of(path, project));
  }
  const std::string folder = place_of(entry.cwd().empty() ? "." : entry.cwd(), project);
  if (!entry.cwd().empty()) warn(entry.cwd(), folder);
  for (const std::string& word : entry.command()) {
    const std::string place = place_of(word.substr(word.find('=') + 1), folder);
    if (path_exists(place) && !plan::is_system_program(place)) warn(word, place);
  }
  return warnings;
}

// The file may be a stranger's, and these are the lines that would hand them something of the user's.
Strings adoption_warnings(const policy::Entry& entry, const std::string& project, const Caller& caller) {
  Strings warnings = paths_outside(entry, project, caller);
  for (const managed::Weakening& weakening : managed::weakenings_of(entry)) {
    if (weakening.applies && weakening.rule.id != audit::kSecretCommand.id)
      warnings.push_back(fmt::format("{}: {}{}", weakening.rule.title, weakening.key, weakening.value));
  }
  if (entry.container() != nullptr && entry.command().front().contains('/'))
    warnings.push_back("each start runs, with no sandbox: " + entry.command().front());
  for (const policy::Secret& secret : entry.secrets) {
    if (secret.from == "command:") {
      warnings.push_back(fmt::format("each start runs, with no sandbox: {}", join(secret.command, " ")));
    } else if (!secret.from.starts_with("store:") ||
               secrets::Store(caller.folders).find(secret.from.substr(6)).value_or(std::nullopt)) {
      warnings.push_back(fmt::format("it gets the use of your secret in {}", secret.from));
    }
  }
  if (!entry.pass_env.empty()) warnings.push_back("it gets your variables " + join(entry.pass_env, ", "));
  return warnings;
}

// Returns whether the user's policy has the entry afterwards.
Result<bool> adopt_entry(const policy::Entry& entry, const std::string& project, const Arguments& arguments,
                         const Caller& caller) {
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry* own = policy::listed_entry(policy, entry.name);
  if (own != nullptr &&
      (*own == entry ||
       clients::portable_entry(*own, project, caller.folders.home).value_or(*own) == entry)) {
    fmt::print("Your policy has {} already.\n", entry.name);
    return true;
  }
  const auto imposed = monitor::find_imposed({policy, entry, caller, project});
  if (!imposed && imposed.error().code == managed::kRefused) {
    say_line(imposed.error().message);
    return false;
  }
  const Palette palette(caller.environment);
  const auto lines = [](const policy::Entry& any) { return trust::outline(policy::entry_to_json(any)); };
  fmt::print("{}\n",
             palette.paint(Tone::strong,
                           entry.name + (own != nullptr ? ", in place of your entry of that name" : "")));
  for (const std::string& warning : adoption_warnings(entry, project, caller))
    fmt::print("  {}\n", palette.paint(Tone::warning, "! " + visible(warning)));
  fmt::print("{}\n",
             format_diff(trust::diff_lines(own != nullptr ? lines(*own) : "", lines(entry)), palette));
  if (arguments.has("dry-run")) return true;
  if (!TRY(confirm(arguments, caller,
                   fmt::format("Write {} to {}?", entry.name, shown_path(caller.policy_file, caller)))))
    return false;
  TRY(policy::edit_file(caller.policy_file,
                        [&](std::string_view text) { return policy::with_entry(text, entry); }));
  for (const policy::Secret& secret : entry.secrets) {
    if (secret.from.starts_with("store:") && !TRY(secrets::Store(caller.folders).find(secret.from.substr(6))))
      fmt::print("It needs a token of your own: bulkhead secret set {}\n",
                 visible(shell_quote(secret.from.substr(6))));
  }
  if (own != nullptr) fmt::print("If that widens what you had approved: bulkhead approve {}\n", entry.name);
  return true;
}

// A repository's client file can name any entry of the user's, and so can its list of entries.
bool is_projects_entry(const policy::Entry& entry, const std::string& project, const Caller& caller) {
  for (const clients::Record& record :
       clients::read_records(caller.folders).value_or(std::vector<clients::Record>())) {
    if (is_within(record.file.path, project) &&
        std::ranges::count(record.wrapped, entry.name, &clients::WrappedServer::entry) > 0)
      return true;
  }
  const auto listed = clients::read_project_entries(join_path(project, clients::kProjectEntriesFile));
  return listed && std::ranges::any_of(*listed, [&](const policy::Entry& other) {
           const auto portable = clients::portable_entry(entry, project, caller.folders.home);
           return other.name == entry.name && portable && portable->backend == other.backend;
         });
}

}  // namespace

Result<> publish_entries(const wrap::Survey& survey, const Caller& caller, std::FILE* out) {
  const policy::Policy policy = TRY(policy::load(caller));
  std::set<std::string> projects;
  for (const wrap::FileSurvey& file : survey) {
    for (const wrap::Candidate& candidate : file.candidates) {
      const std::string& project = candidate.server.project;
      const auto wrapping = clients::wrapping_of(candidate.server);
      const bool was_portable = candidate.step == wrap::Step::already && wrapping &&
                                candidate.server.command[0] == wrap::kPortableProgram;
      const policy::Entry* entry = candidate.changes() ? policy::listed_entry(policy, candidate.wrapped.entry)
                                   : was_portable      ? policy::listed_entry(policy, wrapping->entry)
                                                       : nullptr;
      // A client may keep a project's servers in a file of the user's own.
      if (entry == nullptr || project.empty() || !is_within(file.file.path, project)) continue;
      if (was_portable && !is_projects_entry(*entry, project, caller)) {
        fmt::print(out,
                   "{} is your own entry, which `wrap` did not make for this project, so it is not copied.\n",
                   entry->name);
        continue;
      }
      TRY(clients::publish_entry(TRY(clients::portable_entry(*entry, project, caller.folders.home)),
                                 project));
      projects.insert(project);
    }
  }
  for (const std::string& project : projects) {
    fmt::print(out, "Commit {} too. Each colleague then runs, once: bulkhead wrap --adopt\n",
               shown_path(join_path(project, clients::kProjectEntriesFile), caller));
  }
  if (!find_program(wrap::kPortableProgram, caller.environment.get("PATH")))
    say("portable entries find bulkhead in the client's PATH, and it is not in yours; add {}",
        visible(parent_path(caller.executable)));
  return {};
}

Result<int> adopt_entries(const Arguments& arguments, const Caller& caller) {
  if (arguments.operands.size() > 1 || arguments.has("portable") || arguments.has("json"))
    return fail_usage("--adopt takes one file of entries at most, and neither --portable nor --json");
  TRY(check_yes_flag(arguments, caller));
  const auto file = arguments.operands.empty() ? clients::find_project_entries(caller.working_folder, caller)
                                               : join_path(caller.working_folder, arguments.operands.front());
  if (!file)
    return fail_usage("this project has no {}; `bulkhead wrap --portable` writes one",
                      clients::kProjectEntriesFile);
  const Strings names = arguments.all("server");
  size_t wanted = 0;
  size_t adopted = 0;
  for (const policy::Entry& entry : TRY(clients::read_project_entries(*file))) {
    if (!names.empty() && std::ranges::count(names, entry.name) == 0) continue;
    ++wanted;
    if (TRY(adopt_entry(entry, parent_path(*file), arguments, caller))) ++adopted;
  }
  if (wanted == 0) return fail_usage("{} has no {}entry", visible(*file), names.empty() ? "" : "such ");
  return adopted == wanted ? 0 : 1;
}

}  // namespace bulkhead::cli
