#pragma once

#include <optional>
#include <span>

#include "cli/command.h"
#include "host/state/state_settings.h"

// --state, for the commands that have it. No other command heeds its variables.
namespace bulkhead::cli {

Command with_shared_state(Command command);

// Call it first of all, with the words after the program's name: it overwrites the URL before that is copied.
Result<std::optional<state::Settings>> take_state_settings(std::span<char*> words,
                                                           const Environment& environment);

Result<int> run_with_shared_state(const Command& command, Arguments arguments, Caller caller,
                                  const state::Settings& settings);

}  // namespace bulkhead::cli
