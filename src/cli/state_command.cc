#include "cli/command.h"
#include "cli/confirm.h"
#include "host/state/state_upkeep.h"
#include "lib/base/paths.h"

namespace bulkhead::cli {
namespace {

Result<int> state_import(const Caller& caller) {
  const auto imported = TRY(state::import_credentials(caller.folders));
  for (const auto& [name, was_there] : imported)
    fmt::print("{}: {}\n", visible(name),
               was_there ? "the database has one already, and keeps it" : "copied");
  if (imported.empty()) fmt::print("This machine has no secret or login to copy.\n");
  return 0;
}

Result<int> state_rekey(const Arguments& arguments, const Caller& caller) {
  TRY(check_yes_flag(arguments, caller));
  if (!TRY(confirm(arguments, caller, "Change the key? That ends every user's sessions."))) return 1;
  const std::string file =
      join_path(caller.working_folder, expand_home(arguments.operands[1], caller.folders.home));
  const size_t count = TRY(state::change_key(*arguments.state, file));
  fmt::print("The key is changed, for {} documents. Start the replicas with {}.\n", count, visible(file));
  return 0;
}

Result<int> state_run(const Arguments& arguments, const Caller& caller) {
  const Strings& operands = arguments.operands;
  const bool is_rekey = operands.size() == 2 && operands[0] == "rekey";
  if (!is_rekey && operands != Strings{"import"})
    return fail_usage("say `state import`, or `state rekey FILE`");
  if (arguments.state == nullptr)
    return fail_usage("name the database with --state URL, or {}", state::kUrlVariable);
  return is_rekey ? state_rekey(arguments, caller) : state_import(caller);
}

}  // namespace

Command state_command() {
  return {.name = "state",
          .summary = "Copy local secrets and logins to the replicas' database, or change its key",
          .operands = "import | rekey FILE",
          .most_operands = 2,
          .options = {kYesOption},
          .examples = {"bulkhead state import", "bulkhead state rekey new.key"},
          .run = state_run};
}

}  // namespace bulkhead::cli
