#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/text.h"
#include "model/launcher/launcher_grammar.h"

// Which words of a command line name code. What the lock pins of a local server follows from these answers,
// so a change in any of them asks the users of that command to approve it again.
namespace bulkhead::launcher {

struct CodeArguments {
  size_t script = 0;  // An index into the command; zero for none.
  std::vector<size_t> preloaded;
  std::string module;  // Of "python -m".
};

// Only for known interpreters: to any other program a file in the arguments is data, and needs a grant.
CodeArguments find_code_arguments(const Strings& command);

// The module in "-m name", "-um name" or "-mname", and the index of the word after it.
struct PythonModule {
  std::string name;
  size_t end = 0;
};
std::optional<PythonModule> find_python_module(const Strings& command, const CommandLine& line);

// What a program that starts another, or one of a project's scripts, is told to start.
struct InnerCommand {
  enum class Launcher { env, uv, npm };
  Launcher launcher = Launcher::env;
  Position folder;  // The launcher changes to it first.
  Position project;
  Strings variables;  // "NAME=value"
  // A file or module for uv comes after "python". For npm, any of the words may name the script.
  Strings command;
};

std::optional<InnerCommand> find_inner_command(const Strings& command);

// Indexes of a shell anywhere in a command, and of the option, such as "-c", that its script follows.
struct ShellScript {
  size_t shell = 0;
  size_t option = 0;
};

// For warnings, so it errs towards finding one.
std::optional<ShellScript> find_shell_script(const Strings& command);

}  // namespace bulkhead::launcher
