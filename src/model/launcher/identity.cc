#include "model/launcher/identity.h"

#include <algorithm>
#include <initializer_list>

#include "lib/base/paths.h"

namespace bulkhead::profiles {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_among(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

// "name@npm:other" and "name@github:x/y" install something else under the name.
std::string npm_name(std::string_view spec) {
  const size_t at = spec.find('@', 1);
  if (at != std::string_view::npos && spec.find_first_of(":/", at) != std::string_view::npos) return {};
  return fmt::format("npm:{}", spec.substr(0, at));
}

std::string pypi_name(std::string_view spec) {
  if (spec.find_first_of(":/") != std::string_view::npos) return {};
  return "pypi:" + replace_all(ascii_lower(spec.substr(0, spec.find_first_of("@=<>~!["))), "_", "-");
}

struct Runner {
  Words harmless_flags;
  Words harmless_options;  // These take a value.
  Words package_options;
  std::string (*name_of)(std::string_view spec);
};

Identity identify_package(const Strings& command, size_t at, const Runner& runner) {
  std::string package;
  for (; at < command.size() && command[at].starts_with('-'); ++at) {
    const std::string_view word = command[at];
    const std::string_view option = word.substr(0, word.find('='));
    if (is_among(option, runner.harmless_flags)) continue;
    const bool names_package = is_among(option, runner.package_options);
    if (!names_package && !is_among(option, runner.harmless_options)) return {};
    if (option == word && ++at == command.size()) return {};
    if (!names_package) continue;
    if (!package.empty()) return {};
    package = option == word ? command[at] : std::string(word.substr(option.size() + 1));
  }
  if (at >= command.size()) return {};
  return {runner.name_of(package.empty() ? command[at] : package), at + 1};
}

Identity identify_npm(const Strings& command, size_t at) {
  return identify_package(
      command, at,
      {{"-y", "--yes", "-q", "--quiet", "--silent", "--prefer-offline", "--prefer-online", "--offline", "--"},
       {"--loglevel", "--node-options"},
       {"-p", "--package"},
       npm_name});
}

Identity identify_pypi(const Strings& command, size_t at) {
  return identify_package(command, at,
                          {{"-q", "--quiet", "--refresh", "--isolated", "--no-cache", "--native-tls", "--"},
                           {"-p", "--python", "--with"},
                           {"--from", "--spec"},
                           pypi_name});
}

// ".../node_modules/@scope/name/dist/index.js" belongs to @scope/name.
std::string package_holding(std::string_view path) {
  constexpr std::string_view kFolder = "node_modules/";
  const size_t at = path.rfind(kFolder);
  if (at == std::string_view::npos || path.find("..", at) != std::string_view::npos) return {};
  const auto parts = split(path.substr(at + kFolder.size()), '/');
  if (parts.empty()) return {};
  if (parts[0] == ".bin") return fmt::format("program:{}", parts.back());
  if (!parts[0].starts_with('@') || parts.size() < 2) return fmt::format("npm:{}", parts[0]);
  return fmt::format("npm:{}/{}", parts[0], parts[1]);
}

}  // namespace

Identity identify(const Strings& command) {
  if (command.empty()) return {};
  const std::string_view program = file_name(command[0]);
  const auto word = [&](size_t at) { return at < command.size() ? std::string_view(command[at]) : ""; };

  if (is_among(program, {"npx", "bunx", "pnpx"})) return identify_npm(command, 1);
  if (is_among(program, {"npm", "pnpm", "yarn", "bun"}) && is_among(word(1), {"exec", "dlx", "x"})) {
    return identify_npm(command, 2);
  }
  if (program == "uvx") return identify_pypi(command, 1);
  if (program == "pipx" && word(1) == "run") return identify_pypi(command, 2);
  if (program == "uv" && word(1) == "tool" && word(2) == "run") return identify_pypi(command, 3);
  if (program.starts_with("python") && word(1) == "-m") return {fmt::format("python:{}", word(2)), 3};
  if (is_among(program, {"node", "nodejs", "bun"})) {
    if (auto package = package_holding(word(1)); !package.empty()) return {std::move(package), 2};
  }
  if (auto package = package_holding(command[0]); !package.empty()) return {std::move(package), 1};
  return {fmt::format("program:{}", program), 1};
}

}  // namespace bulkhead::profiles
