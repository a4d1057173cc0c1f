#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"

// What a program needs in order to start, read from its first bytes and its arguments.
namespace bulkhead::plan {

struct Header {
  std::string interpreter;  // Of a shebang.
  std::string through_env;  // The program that "#!/usr/bin/env" looks up.
  std::string loader;       // Of a dynamically linked program.
};

Header parse_header(std::string_view first_bytes);
Header read_header(const std::string& path);

// The system's package manager updates it, and a colleague has another version.
bool is_system_program(std::string_view path);

struct CodeArguments {
  size_t script = 0;  // An index into the command; zero for none.
  std::vector<size_t> preloaded;
  std::string module;  // Of "python -m".
};

// Only for known interpreters: to any other program a file in the arguments is data, and needs a grant.
CodeArguments find_code_arguments(const Strings& command);

// A path among a command's words: the word at that index, from `offset` on.
struct PathArgument {
  size_t at = 0;  // Zero for none.
  size_t offset = 0;
};

// A program that starts another, or one of a project's scripts.
struct Launcher {
  enum class Kind { none, env, uv, npm };
  Kind kind = Kind::none;
  PathArgument folder;  // It goes there first.
  PathArgument project;
  Strings variables;  // "NAME=value"
  // The words that it starts. A file or module for uv comes after "python"; for npm, any may name the script.
  Strings command;
};

Launcher read_launcher(const Strings& command);

}  // namespace bulkhead::plan
