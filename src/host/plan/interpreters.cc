#include "host/plan/interpreters.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "lib/base/fd.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

// Options as words between spaces.
struct Interpreter {
  std::string_view names;
  std::string_view inline_code;  // No script follows these.
  std::string_view preloads;
  std::string_view with_value;
  std::string_view verbs = {};
};

constexpr Interpreter kInterpreters[] = {
    {"node nodejs tsx ts-node ts-node-esm vite-node jiti bun", "-e --eval -p --print -pe --run --test -",
     "-r --require --import --loader --experimental-loader --preload",
     "-C --conditions --env-file --env-file-if-exists --title --input-type --disable-warning --tsconfig "
     "--cwd --project",
     "run watch"},
    {"deno", "eval task repl", "", "-c --config --import-map --cert --lock", "run"},
    {"python pypy", "-c -m -", "", "-W -X --check-hash-based-pycs"},
    {"sh bash dash zsh", "-c -s", "", "-o -O --rcfile"},
    {"ruby perl", "-e -E", "", "-I -r -C"},
    {"php", "-r", "", "-c -d"},
    {"java", "-m --module", "", "-cp -classpath --class-path -p --module-path"},
    {"dotnet", "", "", "", "exec"},
};

constexpr std::string_view kUvOptionsWithValue =
    "--extra --no-extra --group --no-group --only-group --no-editable-package --env-file -w --with "
    "--with-editable --with-requirements --package --python-platform --index --default-index -i --index-url "
    "--extra-index-url -f --find-links --index-strategy --keyring-provider -P --upgrade-package "
    "--upgrade-group --resolution --prerelease --prerelease-package --fork-strategy --exclude-newer "
    "--exclude-newer-package --no-sources-package --reinstall-package --link-mode -C --config-setting "
    "--config-settings-package --no-build-isolation-package --no-build-package --no-binary-package "
    "--cache-dir --refresh-package -p --python --python-preference --color --allow-insecure-host "
    "--config-file";

bool has_word(std::string_view words, std::string_view word) {
  return !word.empty() && std::ranges::count(split(words, ' '), word) > 0;
}

// "-ec" holds "-c".
bool starts_inline_code(const Interpreter& interpreter, std::string_view word) {
  if (has_word(interpreter.inline_code, word.substr(0, word.find('=')))) return true;
  if (!word.starts_with('-') || word.starts_with("--") || interpreter.names == "java") return false;
  if (word.size() > 2 && has_word(interpreter.with_value, word.substr(0, 2))) return false;
  return std::ranges::any_of(word.substr(1), [&](char letter) {
    return has_word(interpreter.inline_code, std::string{'-', letter});
  });
}

// "-m name", "-um name" or "-mname".
std::string module_at(const Strings& command, size_t at) {
  const size_t letter = command[at].find_first_of("cm");
  if (letter == std::string::npos || command[at][letter] != 'm') return "";
  if (letter + 1 < command[at].size()) return command[at].substr(letter + 1);
  return at + 1 < command.size() ? command[at + 1] : "";
}

// "mcp run server.py:object", as the Python SDK and FastMCP write it into a client's configuration.
size_t find_sdk_script(const Strings& command) {
  for (size_t at = 2; at < command.size() && command[1] == "run"; ++at) {
    if (command[at].starts_with('-')) continue;
    if (command[at].ends_with(".py") || command[at].contains(".py:")) return at;
  }
  return 0;
}

// If the word at `at` is one of these options, notes where its value is and moves `at` there.
bool take_value(const Strings& command, size_t& at, std::string_view options, PathArgument& value) {
  const size_t equals = command[at].find('=');
  if (!has_word(options, command[at].substr(0, equals))) return false;
  if (equals != std::string::npos) {
    value = {at, equals + 1};
  } else if (at + 1 < command.size()) {
    value = {++at};
  }
  return true;
}

Launcher read_env(const Strings& command) {
  Launcher env{Launcher::Kind::env};
  PathArgument unused;
  for (size_t at = 1; at < command.size(); ++at) {
    if (take_value(command, at, "-C --chdir", env.folder) || take_value(command, at, "-u --unset", unused))
      continue;
    const std::string& word = command[at];
    if (has_word("- -i --ignore-environment", word)) {
      env.variables = {"PATH=/bin:/usr/bin", "PYTHONPATH="};
    } else if (word.starts_with('-')) {
      if (word != "--") break;
    } else if (word.contains('=')) {
      env.variables.push_back(word);
    } else {
      env.command.assign(command.begin() + at, command.end());
      return env;
    }
  }
  return {};
}

Launcher read_uv(const Strings& command) {
  Launcher uv{Launcher::Kind::uv};
  PathArgument unused;
  bool runs = file_name(command[0]) == "uvx";
  for (size_t at = 1; at < command.size(); ++at) {
    if (take_value(command, at, "--directory", uv.folder) ||
        take_value(command, at, "--project --from", uv.project) ||
        take_value(command, at, kUvOptionsWithValue, unused)) {
      continue;
    }
    const std::string& word = command[at];
    if (has_word("-m --module", word)) uv.command = {"python", "-m"};
    if (has_word("-s --script", word)) uv.command = {"python"};
    if (word.starts_with('-') && word != "-") continue;
    if (runs) {
      if (uv.command.empty() && word.ends_with(".py")) uv.command = {"python"};
      uv.command.insert(uv.command.end(), command.begin() + at, command.end());
      return uv;
    }
    runs = word == "run";
    if (!runs && word != "tool") break;
  }
  return {};
}

Launcher read_npm(const Strings& command) {
  Launcher npm{Launcher::Kind::npm};
  for (size_t at = 1; at < command.size() && command[at] != "--"; ++at) {
    if (!take_value(command, at, "--prefix -C --dir --cwd", npm.project)) npm.command.push_back(command[at]);
  }
  return npm;
}

Header parse_shebang(std::string_view line) {
  const std::string spaced = replace_all(replace_all(line, "\t", " "), "\r", " ");
  Header header;
  for (const std::string_view word : split(spaced, ' ')) {
    if (word.empty()) continue;
    if (header.interpreter.empty()) {
      header.interpreter = word;
      if (file_name(word) != "env") break;
    } else if (!word.starts_with('-') && !word.contains('=')) {
      header.through_env = word;
      break;
    }
  }
  return header;
}

template <typename T>
bool copy_from(std::string_view bytes, uint64_t offset, T& into) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof into) return false;
  std::memcpy(&into, bytes.data() + offset, sizeof into);
  return true;
}

// The offset and size of the loader's name.
std::pair<uint64_t, uint64_t> find_loader(std::string_view bytes) {
  Elf64_Ehdr file{};
  if (!bytes.starts_with(ELFMAG) || !copy_from(bytes, 0, file) || file.e_ident[EI_CLASS] != ELFCLASS64)
    return {};
  Elf64_Phdr segment{};
  for (uint64_t at = 0; at < file.e_phnum && copy_from(bytes, file.e_phoff + at * sizeof segment, segment);
       ++at) {
    if (segment.p_type == PT_INTERP) return {segment.p_offset, segment.p_filesz};
  }
  return {};
}

std::string read_part(int file, uint64_t offset, uint64_t size) {
  std::string bytes(std::min<uint64_t>(size, 4096), '\0');
  bytes.resize(std::max<ssize_t>(0, ::pread(file, bytes.data(), bytes.size(), static_cast<off_t>(offset))));
  return bytes;
}

}  // namespace

Header parse_header(std::string_view first_bytes) {
  if (first_bytes.starts_with("#!"))
    return parse_shebang(first_bytes.substr(2, first_bytes.find_first_of(std::string_view("\n\0", 2)) - 2));
  const auto [offset, size] = find_loader(first_bytes);
  if (offset > first_bytes.size()) return {};
  const std::string_view name = first_bytes.substr(offset, size);
  return {.loader = std::string(name.substr(0, name.find('\0')))};
}

Header read_header(const std::string& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string start = read_part(file.get(), 0, 4096);
  const auto [offset, size] = find_loader(start);
  if (size == 0) return parse_header(start);
  // patchelf moves the name far into the file.
  const std::string name = read_part(file.get(), offset, size);
  return {.loader = name.substr(0, name.find('\0'))};
}

bool is_system_program(std::string_view path) {
  return is_within(path, "/usr") || is_within(path, "/bin") || is_within(path, "/nix/store");
}

CodeArguments find_code_arguments(const Strings& command) {
  std::string_view name = file_name(command.at(0));
  name = name.substr(0, name.find_first_of("0123456789"));
  const auto* interpreter = std::ranges::find_if(
      kInterpreters, [&](const Interpreter& known) { return has_word(known.names, name); });
  CodeArguments found;
  if (has_word("mcp fastmcp", name)) found.script = find_sdk_script(command);
  for (size_t at = 1; interpreter != std::end(kInterpreters) && at < command.size(); ++at) {
    const std::string& word = command[at];
    if (starts_inline_code(*interpreter, word)) {
      if (has_word(interpreter->names, "python")) found.module = module_at(command, at);
      break;
    }
    if (has_word(interpreter->preloads, word) && at + 1 < command.size()) {
      found.preloaded.push_back(++at);
    } else if (has_word(interpreter->with_value, word)) {
      ++at;
    } else if (!word.starts_with('-') && !has_word(interpreter->verbs, word)) {
      found.script = at;
      break;
    }
  }
  return found;
}

Launcher read_launcher(const Strings& command) {
  const std::string_view name = file_name(command.at(0));
  if (name == "env") return read_env(command);
  if (has_word("uv uvx", name)) return read_uv(command);
  return has_word("npm pnpm yarn", name) ? read_npm(command) : Launcher{};
}

}  // namespace bulkhead::plan
