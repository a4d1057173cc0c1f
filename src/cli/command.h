#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/result.h"
#include "lib/base/text.h"

namespace bulkhead::state {
struct Settings;
}

namespace bulkhead::cli {

struct Option {
  std::string_view name;   // Without the dashes.
  std::string_view value;  // "PATH"; empty for a flag.
  std::string_view help;
  bool repeats = false;
};

struct Arguments {
  std::map<std::string, Strings, std::less<>> options;
  Strings operands;
  Strings command;                         // What follows "--".
  const state::Settings* state = nullptr;  // With --state, or its variable.

  bool has(std::string_view option) const { return options.contains(option); }
  Strings all(std::string_view option) const;
  std::string value(std::string_view option, std::string_view otherwise = {}) const;
};

// A command as plain data, from which come its parser, --help, the manual page and the completions.
// Every command also takes --policy and --help.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view operands;  // For the usage line: "[NAME | ID]".
  size_t most_operands = 0;
  bool takes_command = false;
  std::vector<Option> options;
  std::vector<std::string_view> examples;
  // Returns the exit code. An error is printed, and its Fault becomes the exit code.
  Result<int> (*run)(const Arguments&, const Caller&) = nullptr;
};

inline constexpr size_t kAnyNumber = SIZE_MAX;
inline constexpr Option kJsonOption{"json", "", "Print JSON"};
inline constexpr Option kYesOption{"yes", "", "Accept without asking"};
inline constexpr Option kPolicyOption{"policy", "FILE", "Use this policy file"};
inline constexpr Option kHelpOption{"help", "", "Show this help"};

std::vector<Command> all_commands();

Result<Arguments> parse_arguments(const Command& command, Strings words);
std::string help_text(const Command& command);
std::string overview_text();

}  // namespace bulkhead::cli
