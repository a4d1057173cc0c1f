#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "cli/command.h"
#include "cli/inside_agent.h"
#include "cli/killed_commands.h"
#include "cli/shared_state.h"
#include "confined/inside/door_client.h"
#include "host/journal/spooler_link.h"
#include "host/telemetry/spooler.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::cli {
namespace {

// Otherwise the first file that we open would receive what is meant for stdout.
void fill_standard_streams() {
  for (int fd = 0; fd < 3; ++fd) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

Result<Caller> describe_caller(const Arguments& arguments, const Environment& environment) {
  Caller caller{.environment = environment};
  caller.folders = TRY(find_folders(environment));
  caller.working_folder = real_path(".").value_or("/");
  caller.executable = TRY(read_link("/proc/self/exe"));
  caller.policy_file = join_path(caller.folders.config, "policy.toml");
  if (arguments.has("policy")) {
    caller.policy_file =
        join_path(caller.working_folder, expand_home(arguments.value("policy"), caller.folders.home));
  }
  return caller;
}

Result<Command> find_command(const std::string& name) {
  Strings names;
  for (auto& command : all_commands()) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  // The nearest word is its opposite.
  if (name == "redo")
    return fail_usage(
        "unknown command redo; to reverse an undo, find its ID in `bulkhead changes` and undo that");
  const auto nearest = nearest_word(name, names);
  return fail_usage("unknown command {}; {}", visible(name),
                    nearest ? fmt::format("did you mean {}?", *nearest) : "see `bulkhead --help`");
}

Result<int> dispatch(const Strings& words, const Environment& environment,
                     const Result<std::optional<state::Settings>>& shared) {
  if (words.empty()) {
    fmt::print(stderr, "{}", overview_text());
    return static_cast<int>(Fault::usage);
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    fmt::print("{}", words.size() > 1 ? help_text(TRY(find_command(words[1]))) : overview_text());
    return 0;
  }
  if (words[0] == "--version") {
    fmt::print("bulkhead {}\n", BULKHEAD_VERSION);
    return 0;
  }
  const Command command = TRY(find_command(words[0]));
  const Arguments arguments = TRY(parse_arguments(command, {words.begin() + 1, words.end()}));
  if (arguments.has("help")) {
    fmt::print("{}", help_text(command));
    return 0;
  }
  const bool is_decoy = command.name == "verify" && arguments.operands == Strings{"decoy"};
  if (agent::is_inside() && !is_decoy) return run_inside_agent(command, arguments);
  if (!shared) return Failure(shared.error());
  const Caller caller = TRY(describe_caller(arguments, environment));
  // A hook runs twice for each call of a tool, and leaves nothing behind.
  if (!arguments.has("dry-run") && command.name != "hook") clean_up_after_killed_commands(caller);
  return *shared ? run_with_shared_state(command, arguments, caller, **shared)
                 : command.run(arguments, caller);
}

Result<int> run_program(std::span<char*> words, const Environment& environment) {
  const auto after_name = words.subspan(words.empty() ? 0 : 1);
  const auto shared = take_state_settings(after_name, environment);
  if (auto linked = run_linked_program({words.begin(), words.end()}, environment)) return *std::move(linked);
  return dispatch({after_name.begin(), after_name.end()}, environment, shared);
}

}  // namespace
}  // namespace bulkhead::cli

int main(int count, char** words, char** variables) {
  bulkhead::cli::fill_standard_streams();
  std::signal(SIGCHLD, SIG_DFL);  // A caller that ignores it would leave us no exit status to read.
  const bulkhead::Environment environment(variables);
  if (count == 1 && words[0] == bulkhead::journal::kSpoolerName)
    return bulkhead::telemetry::run_spooler(environment, BULKHEAD_VERSION).value_or(1);
  const auto outcome = bulkhead::cli::run_program({words, words + count}, environment);
  if (outcome) return *outcome;
  bulkhead::say_line(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}
