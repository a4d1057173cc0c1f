#include "cli/confirm.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace bulkhead::cli {
namespace {

Result<std::string> read_answer(const Caller& caller, std::string_view prompt) {
  if (::isatty(STDIN_FILENO) != 1) {
    return fail_usage("this needs a person's yes, and there is no terminal to ask on; run it in one{}",
                      agent_marker(caller.environment).empty() ? ", or add --yes" : "");
  }
  std::fflush(stdout);
  fmt::print(stderr, "{} ", prompt);
  std::string line;
  for (char c = 0; ::read(STDIN_FILENO, &c, 1) == 1 && c != '\n';) line += c;
  return ascii_lower(trim(line));
}

std::string label_answers(const Strings& answers) {
  Strings labels;
  for (const auto& answer : answers)
    labels.push_back(fmt::format("[{}]{}", answer.front(), answer.substr(1)));
  return join(labels, ", ");
}

std::string find_answer(const Strings& answers, const std::string& typed) {
  const auto found = std::ranges::find_if(
      answers, [&](const auto& answer) { return !typed.empty() && answer.starts_with(typed); });
  return found != answers.end() ? *found : "";
}

}  // namespace

std::string_view agent_marker(const Environment& environment) {
  constexpr std::array<std::string_view, 17> kMarkers = {
      "AI_AGENT",        "CLAUDECODE",  "CLAUDE_CODE",   "CLAUDE_CODE_ENTRYPOINT",
      "CURSOR_AGENT",    "GEMINI_CLI",  "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
      "CODEX_THREAD_ID", "CODEX_CI",    "OPENCODE",      "OPENCODE_CLIENT",
      "CLINE_ACTIVE",    "COPILOT_CLI", "AUGMENT_AGENT", "GOOSE_TERMINAL",
      "QWEN_CODE"};
  const auto found =
      std::ranges::find_if(kMarkers, [&](auto name) { return !environment.get(name).empty(); });
  return found == kMarkers.end() ? "" : *found;
}

Result<> check_yes_flag(const Arguments& arguments, const Caller& caller) {
  const std::string_view marker = agent_marker(caller.environment);
  if (marker.empty() || !arguments.has("yes")) return {};
  return fail_usage(
      "--yes is refused in an AI agent's shell ({} is set); ask the user to run this in their own terminal",
      marker);
}

Result<bool> confirm(const Arguments& arguments, const Caller& caller, std::string_view question) {
  if (arguments.has("yes")) {
    TRY(check_yes_flag(arguments, caller));
    return true;
  }
  const std::string answer = TRY(read_answer(caller, fmt::format("{} [y/N]", question)));
  return answer == "y" || answer == "yes";
}

Result<std::string> choose(const Arguments& arguments, const Caller& caller, std::string_view question,
                           const Strings& answers) {
  if (arguments.has("yes")) {
    TRY(check_yes_flag(arguments, caller));
    return answers.front();
  }
  const std::string typed =
      TRY(read_answer(caller, fmt::format("{} {}, or Enter for none:", question, label_answers(answers))));
  const std::string chosen = find_answer(answers, typed);
  return chosen.empty() && (typed == "y" || typed == "yes") ? answers.front() : chosen;
}

Result<std::string> choose_action(const Caller& caller, std::string_view question, const Strings& answers) {
  const std::string prompt =
      fmt::format("{} {}, or Enter to change nothing:", question, label_answers(answers));
  return find_answer(answers, TRY(read_answer(caller, prompt)));
}

monitor::AskToInstall ask_to_install(const Arguments& arguments, const Caller& caller) {
  if (!arguments.has("yes") && ::isatty(STDIN_FILENO) != 1) return {};
  return [&](const monitor::InstallQuestion& question) -> Result<bool> {
    if (arguments.has("yes") && !question.install_failed) return false;
    return confirm(arguments, caller, question.text);
  };
}

std::string format_diff(const std::vector<trust::DiffLine>& diff, const Palette& palette) {
  std::string text;
  for (const auto& [sign, line] : diff) {
    const std::string marked = sign == '@' ? fmt::format("  ... {}", line) : fmt::format("{} {}", sign, line);
    text += "  ";
    text += sign == ' ' ? marked
                        : palette.paint(sign == '+'   ? Tone::good
                                        : sign == '-' ? Tone::bad
                                                      : Tone::faint,
                                        marked);
    text += '\n';
  }
  return text;
}

}  // namespace bulkhead::cli
