#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/terminal.h"
#include "host/monitor/install_questions.h"
#include "host/trust/diff.h"

// A person's consent, for the commands that widen what a server may do.
namespace bulkhead::cli {

// The variable that marks this as an AI agent's shell, or empty. An agent can unset it: a mitigation only.
std::string_view agent_marker(const Environment& environment);

// Fails for --yes in an agent's shell. confirm and choose check this too; call it before doing any work.
Result<> check_yes_flag(const Arguments& arguments, const Caller& caller);

// Whether the user says yes on the terminal, or gave --yes. An error where there is no terminal to ask on,
// and for --yes in an agent's shell.
Result<bool> confirm(const Arguments& arguments, const Caller& caller, std::string_view question);

// The same with several answers, chosen by their first letter. --yes picks the first; empty means none.
Result<std::string> choose(const Arguments& arguments, const Caller& caller, std::string_view question,
                           const Strings& answers);

// For a choice that is no yes or no, so that "y" picks nothing. Empty means that nothing is to be changed.
Result<std::string> choose_action(const Caller& caller, std::string_view question, const Strings& answers);

// Empty where there is nobody to ask. --yes allows a host only if the install fails without it.
monitor::AskToInstall ask_to_install(const Arguments& arguments, const Caller& caller);

std::string format_diff(const std::vector<trust::DiffLine>& diff, const Palette& palette);

}  // namespace bulkhead::cli
