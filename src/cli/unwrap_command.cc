#include <algorithm>
#include <cstdio>
#include <set>

#include "cli/confirm.h"
#include "cli/hook_offers.h"
#include "cli/wrap_report.h"
#include "host/packages/npx_data.h"
#include "host/policy_file/load.h"
#include "tools/clients/project_entries.h"
#include "tools/enforced/enforcement.h"
#include "tools/wrap/origins.h"

namespace bulkhead::cli {
namespace {

struct UnwrapFile {
  clients::ConfigFile file;
  std::optional<clients::Unwrapping> plan;
  Strings problems;
  std::vector<wrap::Origin> origins;

  Strings names() const {
    Strings restored;
    for (const auto& server : plan ? plan->restored : std::vector<clients::WrappedServer>{}) {
      restored.push_back(server.rewrite.location.back());
    }
    return restored;
  }
};

// Why each remaining entry stays wrapped. One written by hand, or on a colleague's machine, has no backup
// here.
Strings unwrap_leftovers(const clients::Unwrapping& plan, const Strings& names,
                         const std::vector<clients::Original>& originals) {
  const clients::ConfigFile& file = plan.remaining.file;
  Strings problems;
  for (const auto& server :
       clients::parse_servers(file, plan.after).value_or(std::vector<clients::Server>{})) {
    const auto wrapping = clients::wrapping_of(server);
    if (!wrapping || (!names.empty() && std::ranges::count(names, server.name) == 0)) continue;
    const auto original =
        std::ranges::find(originals, wrapping->entry, [](const auto& other) { return other.wrapped.entry; });
    problems.push_back(fmt::format(
        "{}: line {}: {} stays wrapped: {}", visible(file.path), server.line, visible(server.name, 80),
        original == originals.end()
            ? "`wrap` did not write it here, so there is no backup of it; its command is in the policy"
            : fmt::format("its original has tokens or another client's form; copy it by hand from {} in {}",
                          visible(original->server.name, 80), visible(original->file.path))));
  }
  return problems;
}

Result<std::vector<UnwrapFile>> unwrap_plan(const Arguments& arguments, const Caller& caller) {
  const bool only_hooks = arguments.has("hooks") || arguments.has("hook");
  if (only_hooks && arguments.operands.empty() && !arguments.has("server")) return std::vector<UnwrapFile>();
  const auto files =
      TRY(arguments.operands.empty() ? enforced::known_files(caller) : named_config_files(arguments, caller));
  const std::vector<clients::Record> records = TRY(clients::read_records(caller.folders));
  const std::vector<clients::Original> originals = clients::read_originals(records);
  const Strings names = arguments.all("server");
  std::vector<UnwrapFile> planned;
  for (const auto& file : files) {
    const auto record = clients::find_record(records, file).value_or(clients::Record{.file = file});
    UnwrapFile next{.file = file};
    if (auto plan = clients::plan_unwrapping(record, names, originals)) {
      next.problems = unwrap_leftovers(*plan, names, originals);
      if (!record.wrapped.empty() || !plan->restored.empty()) next.plan = std::move(*plan);
    } else if (!record.wrapped.empty()) {
      next.problems.push_back(
          fmt::format("{} (the file as it was before `wrap`: {})", plan.error().message, record.backup));
    }
    if (next.plan) next.origins = TRY(wrap::return_changes(*next.plan, caller));
    if (next.plan || !next.problems.empty()) planned.push_back(std::move(next));
  }
  for (const auto& name : names) {
    const auto has_it = [&](const UnwrapFile& file) {
      return !file.problems.empty() || std::ranges::count(file.names(), name) > 0 ||
             std::ranges::count(file.plan->restored, name, &clients::WrappedServer::entry) > 0;
    };
    if (std::ranges::none_of(planned, has_it)) {
      return fail_usage("no wrapped server is called {}; `bulkhead status` lists them", visible(name));
    }
  }
  return planned;
}

// A broken policy must not stand in the way of going back.
void unwrap_return_data(const clients::WrappedServer& server, Caller caller) {
  caller.policy_file = server.policy_file;
  const auto policy = policy::load(caller);
  const auto entry = policy ? policy::find_entry(*policy, server.entry) : Failure(policy.error());
  const auto copied = entry ? packages::return_npx_data(*entry, caller) : Failure(entry.error());
  if (!copied)
    say("what {} saved beside its code was not copied back: {}", server.entry, copied.error().message);
}

// The project's copy of an entry goes once no client's file that `wrap` has changed runs it.
void unwrap_withdraw_entries(UnwrapFile& file, const Caller& caller) {
  if (file.file.project.empty()) return;
  const auto records = clients::read_records(caller.folders).value_or(std::vector<clients::Record>());
  for (const auto& server : file.plan->restored) {
    const auto runs_it = [&](const clients::Record& record) {
      return std::ranges::count(record.wrapped, server.entry, &clients::WrappedServer::entry) > 0;
    };
    if (server.rewrite.command[0] != wrap::kPortableProgram || std::ranges::any_of(records, runs_it))
      continue;
    if (const auto withdrawn = clients::withdraw_entry(server.entry, file.file.project); !withdrawn)
      file.problems.push_back(withdrawn.error().message);
  }
}

void unwrap_apply(UnwrapFile& file, std::set<std::string>& returned, const Caller& caller) {
  if (!file.plan) return;
  if (const auto saved = clients::save_unwrapping(caller.folders, *file.plan); !saved) {
    file.problems.push_back(saved.error().message);
    file.plan.reset();
    return;
  }
  if (const auto saved = wrap::save_origins(caller.folders, file.origins); !saved)
    file.problems.push_back(saved.error().message);
  for (const auto& server : file.plan->restored) {
    if (returned.insert(server.entry).second) unwrap_return_data(server, caller);
  }
  unwrap_withdraw_entries(file, caller);
}

std::string unwrap_table(const std::vector<UnwrapFile>& files, const Caller& caller) {
  std::vector<Strings> rows;
  for (const auto& file : files) {
    if (!file.plan || file.plan->restored.empty()) continue;
    rows.push_back({shown_path(file.file.path, caller), visible(join(file.names(), ", ")),
                    file.plan->exact ? "the same bytes as before `wrap`" : "only these entries"});
  }
  return format_table(rows);
}

std::string unwrap_hooks_table(const HookFiles& hooks, const Caller& caller) {
  std::vector<Strings> rows;
  for (const auto& file : hooks) rows.push_back({shown_path(file.path, caller), "bulkhead's hook"});
  return format_table(rows);
}

void unwrap_hooks(HookFiles& hooks, const Caller& caller, std::FILE* out) {
  for (auto& file : hooks) {
    const auto removed = clients::remove_hook(file, caller);
    file.problem = removed ? "" : removed.error().message;
    if (removed) fmt::print(out, "{} no longer has the hook.\n", hook::settings_place(file.client).title);
    if (!removed) say("the hook stays: {}", file.problem);
  }
}

JsonObject unwrap_json(const std::vector<UnwrapFile>& files, const HookFiles& hooks, bool applied) {
  JsonArray unhooked;
  for (const auto& file : hooks)
    unhooked.push_back(
        JsonObject{{"client", spelling(file.client)}, {"file", file.path}, {"problem", file.problem}});
  JsonArray list;
  for (const auto& file : files) {
    list.push_back(JsonObject{{"path", file.file.path},
                              {"restored", to_json_array(file.names())},
                              {"exact", file.plan && file.plan->exact},
                              {"problems", to_json_array(file.problems)}});
  }
  return {{"version", 1}, {"applied", applied}, {"files", std::move(list)}, {"hooks", std::move(unhooked)}};
}

Result<int> unwrap_run(const Arguments& arguments, const Caller& caller) {
  std::vector<UnwrapFile> files = TRY(unwrap_plan(arguments, caller));
  std::FILE* const out = arguments.has("json") ? stderr : stdout;
  HookFiles hooks = TRY(hooks_to_remove(arguments, caller));
  const std::string table = unwrap_table(files, caller) + unwrap_hooks_table(hooks, caller);
  const auto is_fine = [](const UnwrapFile& file) { return file.problems.empty(); };
  fmt::print(out, "{}",
             table.empty() && std::ranges::all_of(files, is_fine) ? "Nothing is wrapped.\n" : table);

  const bool applies = !arguments.has("dry-run");
  // Going back must be easy, so only an AI agent's shell needs a person's yes.
  const bool asks = applies && !table.empty() && !agent_marker(caller.environment).empty();
  const bool has_servers = !unwrap_table(files, caller).empty();
  if (asks && !TRY(confirm(arguments, caller,
                           has_servers ? "Let these servers run unconfined again?" : "Remove it?"))) {
    fmt::print(out, "Nothing was changed.\n");
    return 1;
  }
  if (applies && !hooks.empty()) {
    unwrap_hooks(hooks, caller, out);
    files = TRY(unwrap_plan(arguments, caller));  // Gemini CLI keeps its hooks and its servers in one file.
  }
  std::set<std::string> returned;
  for (auto& file : files) {
    if (applies) unwrap_apply(file, returned, caller);
    for (const auto& problem : file.problems) say_line(problem);
  }
  const bool failed = !std::ranges::all_of(files, is_fine);
  if (applies && !unwrap_table(files, caller).empty()) {
    fmt::print(out,
               "{}. Restart your clients. The policy keeps its entries and secrets for the next `wrap`.\n",
               failed ? "Only some entries were restored" : "Restored");
  }
  if (arguments.has("json")) fmt::print("{}", to_pretty_json(unwrap_json(files, hooks, applies)));
  return failed || std::ranges::any_of(hooks, [](const auto& file) { return !file.problem.empty(); }) ? 1 : 0;
}

}  // namespace

Command unwrap_command() {
  return {.name = "unwrap",
          .summary = "Put clients' entries back as they were before wrap, and remove its hooks",
          .operands = "[FILE...]",
          .most_operands = kAnyNumber,
          .options = {{"server", "NAME", "Only this server", true},
                      {"hooks", "", "Only take the hook out of every client"},
                      {"hook", "CLIENT", "Only take it out of this client", true},
                      {"dry-run", "", "Show what would change, and change nothing"},
                      kYesOption,
                      kJsonOption},
          .examples = {"bulkhead unwrap", "bulkhead unwrap --server github", "bulkhead unwrap .mcp.json"},
          .run = unwrap_run};
}

}  // namespace bulkhead::cli
