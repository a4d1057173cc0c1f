#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/launcher/launcher_table.h"

// The one parser of launchers' command lines. A server's identity (identity.h), the package to install
// (package_request.h) and the code to pin (launched_code.h) are all derived from what it returns.
namespace bulkhead::launcher {

// A value among a command's words: the word at that index, from `offset` on.
struct Position {
  size_t at = 0;  // Zero for none.
  size_t offset = 0;
};

struct GivenOption {
  const Option* known = nullptr;  // Null if the table lacks it. It is then taken to have no value.
  std::string name;               // As written, up to any "=".
  size_t at = 0;                  // The index of its word.
  Position value;

  bool is(Use use) const { return known != nullptr && known->use == use; }
};

struct CommandLine {
  const Launcher* launcher = nullptr;
  std::vector<GivenOption> options;
  // The indexes of other words that the launcher takes itself, such as env's NAME=value.
  std::vector<size_t> own_words;
  size_t operand = 0;  // The index of the package, program or script to run. Zero for none.
  bool options_precede_subcommand = false;
  bool dropped_separator = false;  // See Launcher::drops_separator.
};

// Whether a package runner's "-yq" is read as "-y -q", and its "--y" as "-y".
enum class Abbreviations { expand, ignore };

// Reads the command as that of the first launcher of these families that fits. Empty if none does.
std::optional<CommandLine> parse_command_line(std::span<const std::string> command,
                                              std::initializer_list<Family> families,
                                              Abbreviations abbreviations = Abbreviations::ignore);

}  // namespace bulkhead::launcher
