#include "cli/shared_state.h"

#include <algorithm>

#include "host/state/document_process.h"

namespace bulkhead::cli {

Command with_shared_state(Command command) {
  command.options.push_back(
      {"state", "URL", "Share state through this PostgreSQL database (or BULKHEAD_STATE)"});
  command.options.push_back(
      {"state-key-file", "FILE", "The key that encrypts it (or BULKHEAD_STATE_KEY_FILE)"});
  return command;
}

Result<std::optional<state::Settings>> take_state_settings(std::span<char*> words,
                                                           const Environment& environment) {
  const auto is_ours = [](std::string_view word) { return word.starts_with("--state"); };
  const bool may_be_wanted = std::ranges::any_of(words, is_ours) || environment.find(state::kUrlVariable);
  if (words.empty() || !may_be_wanted) return std::nullopt;
  for (const Command& command : all_commands()) {
    if (command.name == words[0] && std::ranges::count(command.options, "state", &Option::name) > 0)
      return state::take_settings(words, environment);
  }
  return std::nullopt;
}

Result<int> run_with_shared_state(const Command& command, Arguments arguments, Caller caller,
                                  const state::Settings& settings) {
  const auto documents = TRY(state::DocumentProcess::start(settings, caller.folders));
  if (const Result<>& reached = documents->first_attempt(); !reached) {
    if (command.name != "serve") return Failure(reached.error());
    say("{}; still trying", reached.error().message);
  }
  arguments.state = &settings;
  caller.folders.shared = documents->folder();
  Result<int> outcome = command.run(arguments, caller);
  TRY(documents->check_alive());
  return outcome;
}

}  // namespace bulkhead::cli
