#include "model/launcher/launched_code.h"

#include <algorithm>
#include <span>

namespace bulkhead::launcher {
namespace {

// Notes the folder and the project. To `uv tool run`, a local package is a project.
InnerCommand with_paths(InnerCommand::Launcher launcher, const CommandLine& line) {
  InnerCommand inner{launcher};
  for (const GivenOption& option : line.options) {
    if (option.value.at == 0) continue;
    if (option.is(Use::folder)) inner.folder = option.value;
    if (option.is(Use::project) || option.is(Use::package)) inner.project = option.value;
  }
  return inner;
}

void append_operands(const Strings& command, const CommandLine& line, Strings& words) {
  const auto operands = std::span(command).subspan(line.operand);
  words.insert(words.end(), operands.begin(), operands.end());
}

std::optional<InnerCommand> started_by_env(const Strings& command, const CommandLine& line) {
  InnerCommand inner = with_paths(InnerCommand::Launcher::env, line);
  for (const GivenOption& option : line.options) {
    if (option.known == nullptr) return std::nullopt;  // Such as -S, which splits its value into more words.
    if (option.is(Use::clear_variables)) inner.variables = {"PATH=/bin:/usr/bin", "PYTHONPATH="};
  }
  for (const size_t at : line.own_words) inner.variables.push_back(command[at]);
  append_operands(command, line, inner.command);
  return inner;
}

InnerCommand started_by_uv(const Strings& command, const CommandLine& line) {
  InnerCommand inner = with_paths(InnerCommand::Launcher::uv, line);
  if (command[line.operand].ends_with(".py")) inner.command = {"python"};
  for (const GivenOption& option : line.options) {
    if (option.is(Use::module)) inner.command = {"python", "-m"};
    if (option.is(Use::script)) inner.command = {"python"};
  }
  append_operands(command, line, inner.command);
  return inner;
}

}  // namespace

std::optional<PythonModule> find_python_module(const Strings& command, const CommandLine& line) {
  if (line.launcher->family != Family::python || line.options.empty() ||
      !line.options.back().is(Use::inline_code)) {
    return std::nullopt;
  }
  const size_t at = line.options.back().at;
  const size_t letter = command[at].find_first_of("cm");
  if (letter == std::string::npos || command[at][letter] != 'm') return std::nullopt;
  if (letter + 1 < command[at].size()) return PythonModule{command[at].substr(letter + 1), at + 1};
  if (at + 1 == command.size()) return std::nullopt;
  return PythonModule{command[at + 1], at + 2};
}

CodeArguments find_code_arguments(const Strings& command) {
  const auto line = parse_command_line(command, {Family::node, Family::python, Family::shell, Family::java,
                                                 Family::interpreter, Family::python_sdk});
  if (!line || line->options_precede_subcommand) return {};
  if (line->launcher->family == Family::python_sdk) {
    const auto script = std::ranges::find_if(line->own_words, [&](size_t at) {
      return command[at].ends_with(".py") || command[at].contains(".py:");
    });
    return {.script = script == line->own_words.end() ? 0 : *script};
  }
  CodeArguments found{.script = line->operand};
  for (const GivenOption& option : line->options) {
    // Existing locks do not pin the file in "--require=FILE".
    if (option.is(Use::preload) && option.value.at > option.at) found.preloaded.push_back(option.value.at);
  }
  if (const auto module = find_python_module(command, *line)) found.module = module->name;
  return found;
}

std::optional<InnerCommand> find_inner_command(const Strings& command) {
  // Existing locks were made without reading "-qp 3.12" as two options.
  const auto line =
      parse_command_line(command, {Family::env, Family::uv_run, Family::pypi_package, Family::project_script},
                         Abbreviations::ignore);
  if (!line) return std::nullopt;
  const Family family = line->launcher->family;
  if (family == Family::project_script) {
    InnerCommand inner = with_paths(InnerCommand::Launcher::npm, *line);
    for (const size_t at : line->own_words) inner.command.push_back(command[at]);
    return inner;
  }
  if (line->operand == 0) return std::nullopt;
  if (family == Family::env) return started_by_env(command, *line);
  if (family == Family::pypi_package && !line->launcher->bulkhead_installs) return std::nullopt;  // pipx.
  return started_by_uv(command, *line);
}

std::optional<ShellScript> find_shell_script(const Strings& command) {
  for (size_t shell = 0; shell < command.size(); ++shell) {
    const auto line =
        parse_command_line(std::span(command).subspan(shell), {Family::shell, Family::other_shell});
    if (!line) continue;
    const bool is_inline = !line->options.empty() && line->options.back().is(Use::inline_code);
    for (size_t at = shell + 1; at + 1 < command.size(); ++at) {
      const std::string& word = command[at];
      // The table lacks the options of most shells, so any later word that looks like "-c" counts too.
      if ((is_inline && at == shell + line->options.back().at && word.contains('c')) || word == "/c" ||
          (word.starts_with('-') && word.size() <= 4 && word.ends_with('c'))) {
        return ShellScript{shell, at};
      }
    }
  }
  return std::nullopt;
}

}  // namespace bulkhead::launcher
