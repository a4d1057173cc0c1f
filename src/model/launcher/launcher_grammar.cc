#include "model/launcher/launcher_grammar.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "lib/base/paths.h"
#include "lib/base/text.h"

namespace bulkhead::launcher {
namespace {

bool lists(std::string_view list, std::string_view word, char separator = ' ') {
  return !word.empty() && std::ranges::count(split(list, separator), word) > 0;
}

// As "python3.12" or "node20".
bool may_have_version(Family family) {
  return family == Family::node || family == Family::python || family == Family::shell ||
         family == Family::java || family == Family::interpreter || family == Family::python_sdk;
}

bool is_named(const Launcher& launcher, std::string_view program) {
  const size_t version =
      may_have_version(launcher.family) ? program.find_first_of("0123456789") : program.size();
  return lists(launcher.names, program.substr(0, version));
}

class Parser {
 public:
  Parser(std::span<const std::string> command, const Launcher& launcher, Abbreviations abbreviations)
      : command_(command), launcher_(launcher), abbreviations_(abbreviations) {}

  std::optional<CommandLine> parse() {
    const auto subcommand =
        launcher_.subcommand.empty() ? std::vector<std::string_view>() : split(launcher_.subcommand, ' ');
    size_t matched = 0;
    for (; at_ < command_.size() && !finished_; ++at_) {
      const std::string& word = command_[at_];
      if (reads_options_ && word == "--") {
        take_separator();
      } else if (reads_options_ && is_option(word)) {
        take_option(word);
      } else if (matched < subcommand.size()) {
        if (!lists(subcommand[matched++], word, '|')) return std::nullopt;
        line_.options_precede_subcommand = at_ != matched;
      } else if (is_own_word(word)) {
        line_.own_words.push_back(at_);
      } else {
        line_.operand = at_;
        finished_ = true;
      }
    }
    if (matched < subcommand.size()) return std::nullopt;
    line_.launcher = &launcher_;
    return std::move(line_);
  }

 private:
  const Option* find(std::string_view name, bool has_equals = false) const {
    const auto found = std::ranges::find_if(launcher_.options, [&](const Option& option) {
      if (option.names.contains('*')) return has_equals && glob_matches(option.names, name);
      return option.names.contains(name) && lists(option.names, name);
    });
    return found == launcher_.options.end() ? nullptr : &*found;
  }

  const Option* find_letter(char letter) const { return find(std::string{'-', letter}); }

  bool is_option(const std::string& word) const {
    // To uv, "-" is a script on stdin. To a shell it is an option, as in `sh - script`.
    if (word == "-") return launcher_.family != Family::uv_run && launcher_.family != Family::pypi_package;
    return word.starts_with('-') || find(word) != nullptr;
  }

  bool is_own_word(const std::string& word) const {
    if (launcher_.family == Family::env) return word.contains('=');
    return launcher_.family == Family::project_script || launcher_.family == Family::python_sdk ||
           lists(launcher_.optional_verbs, word);
  }

  void take_separator() {
    if (launcher_.drops_separator && !line_.dropped_separator) {
      line_.dropped_separator = true;
      return;
    }
    reads_options_ = false;
    finished_ = launcher_.family == Family::project_script;  // The rest is for the script.
  }

  void take_option(const std::string& word) {
    const size_t equals = word.find('=');
    GivenOption given{.name = word.substr(0, equals), .at = at_};
    given.known = find(given.name, equals != std::string::npos);
    if (given.known == nullptr) given.known = find_inline_letter(word);
    if (given.known == nullptr && abbreviations_ == Abbreviations::expand) given.known = expand(given.name);
    if (equals != std::string::npos) {
      given.value = {at_, equals + 1};
    } else if (given.known != nullptr && given.known->value == Value::required && at_ + 1 < command_.size()) {
      given.value = {++at_};
    }
    finished_ = given.is(Use::inline_code);
    line_.options.push_back(std::move(given));
  }

  // "-ec" holds "-c", but "-Wonce" is -W with its value. Java's "-Xmx1g" is one option.
  const Option* find_inline_letter(std::string_view word) const {
    if (word.starts_with("--") || launcher_.family == Family::java) return nullptr;
    const Option* first = find(word.substr(0, 2));
    if (first != nullptr && first->value == Value::required && first->use == Use::other) return nullptr;
    for (const char letter : word.substr(1)) {
      if (const Option* option = find_letter(letter); option != nullptr && option->use == Use::inline_code)
        return option;
    }
    return nullptr;
  }

  // Of a run of letters such as "-yp", all but the last must be flags that change nothing. Notes those, and
  // returns the last.
  const Option* expand(const std::string& name) {
    if (name.starts_with("--")) return name.size() == 3 ? find_letter(name[2]) : nullptr;
    if (name.size() < 3) return nullptr;
    const std::string_view leading = std::string_view(name).substr(1, name.size() - 2);
    const auto changes_nothing = [&](char letter) {
      const Option* option = find_letter(letter);
      return option != nullptr && option->use == Use::ignore;
    };
    if (!std::ranges::all_of(leading, changes_nothing)) return nullptr;
    for (const char letter : leading) line_.options.push_back({find_letter(letter), name, at_});
    return find_letter(name.back());
  }

  std::span<const std::string> command_;
  const Launcher& launcher_;
  Abbreviations abbreviations_;
  CommandLine line_;
  size_t at_ = 1;
  bool reads_options_ = true;
  bool finished_ = false;
};

}  // namespace

std::optional<CommandLine> parse_command_line(std::span<const std::string> command,
                                              std::initializer_list<Family> families,
                                              Abbreviations abbreviations) {
  if (command.empty()) return std::nullopt;
  const std::string_view program = file_name(command.front());
  for (const Launcher& launcher : all_launchers()) {
    if (std::ranges::count(families, launcher.family) == 0 || !is_named(launcher, program)) continue;
    if (auto line = Parser(command, launcher, abbreviations).parse()) return line;
  }
  return std::nullopt;
}

}  // namespace bulkhead::launcher
