#include "model/launcher/package_request.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "lib/base/paths.h"

namespace bulkhead::packages {
namespace {

enum class Use { ignore, package, with, choice, source, installs_nothing };

struct Flag {
  std::string_view name;
  char letter;
  bool takes_value;
  Use use;
};

constexpr auto kNpxFlags = std::to_array<Flag>({
    {"package", 'p', true, Use::package},
    {"registry", 0, true, Use::source},
    {"userconfig", 0, true, Use::source},
    {"cache", 0, true, Use::source},
    {"before", 0, true, Use::choice},
    {"ignore-scripts", 0, false, Use::choice},
    {"legacy-peer-deps", 0, false, Use::choice},
    {"node-options", 0, true, Use::source},
    {"no", 0, false, Use::installs_nothing},
    {"no-install", 0, false, Use::installs_nothing},
    {"version", 'v', false, Use::installs_nothing},
    {"help", 'h', false, Use::installs_nothing},
    {"loglevel", 0, true, Use::ignore},
    {"yes", 'y', false, Use::ignore},
    {"quiet", 'q', false, Use::ignore},
    {"silent", 's', false, Use::ignore},
    {"force", 'f', false, Use::ignore},
    {"offline", 0, false, Use::ignore},
    {"prefer-offline", 0, false, Use::ignore},
    {"prefer-online", 0, false, Use::ignore},
    {"ignore-existing", 0, false, Use::ignore},
    {"no-audit", 0, false, Use::ignore},
    {"no-fund", 0, false, Use::ignore},
    {"no-progress", 0, false, Use::ignore},
    {"no-update-notifier", 0, false, Use::ignore},
});

constexpr auto kUvxFlags = std::to_array<Flag>({
    {"from", 0, true, Use::package},
    {"with", 'w', true, Use::with},
    {"python", 'p', true, Use::choice},
    {"prerelease", 0, true, Use::choice},
    {"resolution", 0, true, Use::choice},
    {"exclude-newer", 0, true, Use::choice},
    {"no-build", 0, false, Use::choice},
    {"index", 0, true, Use::source},
    {"default-index", 0, true, Use::source},
    {"index-url", 'i', true, Use::source},
    {"extra-index-url", 0, true, Use::source},
    {"index-strategy", 0, true, Use::source},
    {"allow-insecure-host", 0, true, Use::source},
    {"native-tls", 0, false, Use::source},
    {"system-certs", 0, false, Use::source},
    {"config-file", 0, true, Use::source},
    {"no-config", 0, false, Use::source},
    {"version", 'V', false, Use::installs_nothing},
    {"help", 'h', false, Use::installs_nothing},
    {"color", 0, true, Use::ignore},
    {"cache-dir", 0, true, Use::ignore},
    {"link-mode", 0, true, Use::ignore},
    {"refresh-package", 0, true, Use::ignore},
    {"quiet", 'q', false, Use::ignore},
    {"verbose", 'v', false, Use::ignore},
    {"no-cache", 'n', false, Use::ignore},
    {"upgrade", 'U', false, Use::ignore},
    {"isolated", 0, false, Use::ignore},
    {"refresh", 0, false, Use::ignore},
    {"reinstall", 0, false, Use::ignore},
    {"offline", 0, false, Use::ignore},
    {"no-progress", 0, false, Use::ignore},
    {"no-env-file", 0, false, Use::ignore},
    {"no-python-downloads", 0, false, Use::ignore},
    {"compile-bytecode", 0, false, Use::ignore},
});

using Words = std::span<const std::string>;

struct Reading {
  Request request;
  Strings with;
  bool installs_nothing = false;
};

// uv takes "a,b" for two packages, but not the comma in "a[x,y]" or "a>=1,<2".
void add_with(Strings& with, std::string_view text) {
  bool in_extras = false;
  with.emplace_back();
  for (size_t i = 0; i < text.size(); ++i) {
    in_extras = text[i] == '[' || (in_extras && text[i] != ']');
    const std::string_view rest = trim(text.substr(i + 1));
    if (text[i] == ',' && !in_extras && !rest.empty() &&
        std::isalnum(static_cast<unsigned char>(rest[0])) != 0) {
      with.emplace_back();
    } else if (text[i] != ' ' || !with.back().empty()) {
      with.back() += text[i];
    }
  }
}

void apply_flag(Reading& reading, const Flag& flag, const std::string& value) {
  switch (flag.use) {
    case Use::package:
      reading.request.specs.push_back(value);
      break;
    case Use::with:
      add_with(reading.with, value);
      break;
    case Use::choice:
      reading.request.choices[std::string(flag.name)] = value;
      break;
    case Use::source:
      reading.request.sources.emplace(flag.name, value);
      break;
    case Use::installs_nothing:
      reading.installs_nothing = true;
      break;
    case Use::ignore:
      break;
  }
}

Result<> take_flag(Words& words, std::span<const Flag> flags, Reading& reading) {
  const std::string& word = words.front();
  words = words.subspan(1);
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  if (reading.request.ecosystem == Ecosystem::npm && name.starts_with("--@") && name.ends_with(":registry") &&
      equals != std::string::npos) {
    reading.request.sources.emplace(name.substr(2), word.substr(equals + 1));
    return {};
  }
  const auto find = [&](auto matches) { return std::ranges::find_if(flags, matches); };
  const bool is_long = name.starts_with("--");
  // Of a run of letters such as -yq, all but the last must be flags that change nothing.
  const auto is_ignored = [&](char letter) {
    return find([&](const Flag& f) { return f.letter == letter && f.use == Use::ignore; }) != flags.end();
  };
  const auto flag = find([&](const Flag& f) {
    if (is_long) return f.name == name.substr(2) || (name.size() == 3 && f.letter == name[2]);
    return name.size() > 1 && f.letter == name.back() &&
           std::all_of(name.begin() + 1, name.end() - 1, is_ignored);
  });
  if (flag == flags.end()) {
    return fail_usage(
        "bulkhead installs this package itself, and does not know the flag {}. Remove it, or "
        "install the server yourself and name its program in `command`",
        visible(name, 60));
  }
  if (equals != std::string::npos || !flag->takes_value) {
    apply_flag(reading, *flag, equals != std::string::npos ? word.substr(equals + 1) : "true");
    return {};
  }
  if (words.empty()) return fail_usage("{} needs a value", name);
  apply_flag(reading, *flag, words.front());
  words = words.subspan(1);
  return {};
}

bool is_local(std::string_view spec) {
  return spec.find_first_of("./~$") == 0 || spec.starts_with("file:") || spec.contains("@file:") ||
         spec.contains("@ file:");
}

Result<> check_npm_spec(std::string_view spec) {
  const std::string name = name_in_spec(spec);
  const std::string_view range = spec.substr(name.size());
  const bool from_registry = range.empty() || range.starts_with("@npm:") ||
                             (range.starts_with('@') && range.find_first_of(":/") == std::string_view::npos);
  if (!name.empty() && from_registry) return {};
  return fail_usage(
      "{} is not a package in a registry, so it cannot be pinned. Install it yourself and name "
      "its program in `command`",
      visible(spec, 200));
}

// uvx writes "name@1.2" and "name@latest" where a requirement has "name==1.2" and "name".
Result<> make_requirement(std::string& spec) {
  if (spec.contains('\n') || spec.contains('\r') || (name_in_spec(spec).empty() && !spec.contains("://"))) {
    return fail_usage("{} is not a Python requirement", visible(spec, 200));
  }
  const size_t at = spec.find('@');
  if (const size_t host = spec.find("://");
      host != std::string::npos && spec.find('@', host) < spec.find('/', host + 3)) {
    return fail_usage(
        "a package's URL goes into the lock, so it must be https with no user name or password");
  }
  if (at == std::string::npos || spec.contains("://")) return {};
  spec = spec.ends_with("@latest") ? spec.substr(0, at) : spec.replace(at, 1, "==");
  return {};
}

Result<std::optional<Request>> read_request(Request start, Words words) {
  const bool is_npm = start.ecosystem == Ecosystem::npm;
  Reading reading{std::move(start)};
  while (!words.empty() && words.front().starts_with('-') && words.front() != "--") {
    TRY(take_flag(words, is_npm ? std::span<const Flag>(kNpxFlags) : kUvxFlags, reading));
  }
  if (!words.empty() && words.front() == "--") words = words.subspan(1);
  if (words.empty() || reading.installs_nothing) return std::nullopt;

  Request& request = reading.request;
  request.arguments.assign(words.begin() + 1, words.end());
  request.program = words.front();
  if (request.specs.empty()) {
    request.specs.push_back(words.front());
    request.program = is_npm ? "" : name_in_spec(words.front());
  }
  request.specs.insert(request.specs.end(), reading.with.begin(), reading.with.end());
  if (std::ranges::any_of(request.specs, is_local)) return std::nullopt;
  for (auto& spec : request.specs) TRY(is_npm ? check_npm_spec(spec) : make_requirement(spec));
  return std::move(request);
}

}  // namespace

std::string Request::tool(std::string_view name) const {
  return tool_folder.empty() ? std::string(name) : join_path(tool_folder, name);
}

std::string Request::choice(const std::string& flag) const {
  const auto found = choices.find(flag);
  return found != choices.end() ? found->second : "";
}

Strings Request::identity() const {
  Strings words = specs;
  for (const auto& [flag, value] : choices) words.push_back(fmt::format("--{}={}", flag, value));
  return words;
}

std::string name_in_spec(std::string_view spec) {
  const auto word_end = [&](size_t start) {
    const auto is_in_name = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (start >= spec.size() || spec[start] == '.' || spec[start] == '-') return start;
    return static_cast<size_t>(std::find_if_not(spec.begin() + start, spec.end(), is_in_name) - spec.begin());
  };
  size_t start = 0;
  if (spec.starts_with('@')) {
    start = word_end(1) + 1;
    if (start == 2 || start > spec.size() || spec[start - 1] != '/') return {};
  }
  const size_t end = word_end(start);
  if (end == start || spec.substr(end).find_first_of("+:/") == 0) return {};
  return std::string(spec.substr(0, end));
}

Result<std::optional<Request>> parse_request(const Strings& command) {
  if (command.empty()) return std::nullopt;
  const std::string_view tool = file_name(command.front());
  Request request{.ecosystem = tool.starts_with("uv") ? Ecosystem::uv : Ecosystem::npm,
                  .tool_folder = command.front().contains('/') ? parent_path(command.front()) : ""};
  const Words words = Words(command).subspan(1);
  if (tool == "npx" || tool == "uvx") return read_request(std::move(request), words);
  if (tool == "uv" && words.size() >= 2 && words[0] == "tool" && words[1] == "run") {
    return read_request(std::move(request), words.subspan(2));
  }
  if (tool != "npm" || words.empty() || (words[0] != "exec" && words[0] != "x")) return std::nullopt;
  // Unlike npx, `npm exec` takes a "--" after the package as its own.
  Strings rest(words.begin() + 1, words.end());
  const auto dashes = std::ranges::find(rest, "--");
  if (dashes != rest.end()) rest.erase(dashes);
  return read_request(std::move(request), rest);
}

}  // namespace bulkhead::packages
