#include "confined/manifests/manifest_formats.h"

#include <algorithm>
#include <utility>

#include "lib/base/paths.h"
#include "lib/base/text_file.h"
#include "model/launcher/package_request.h"
#include "model/packages/registry_files.h"

namespace bulkhead::manifests {
namespace {

constexpr size_t kMostScriptWords = 100;

// As the kernel would read it.
std::string up_to_nul(std::string_view name) { return std::string(name.substr(0, name.find('\0'))); }

// The value of each "key = value" or "key: value" line.
Names git_values(std::string_view text, std::string_view key) {
  Names values;
  for (const std::string_view line : split(text, '\n')) {
    const size_t mark = line.find_first_of("=:");
    if (mark != std::string_view::npos && equal_ignoring_case(trim(line.substr(0, mark)), key))
      values.items.push_back(up_to_nul(replace_all(trim(line.substr(mark + 1)), "\"", "")));
  }
  return values;
}

}  // namespace

PackageJson parse_package_json(std::string_view text) {
  const Json manifest = parse_json(text).value_or(nullptr);
  PackageJson package{string_member(manifest, "name"), string_member(manifest, "version"),
                      !object_member(manifest, "dependencies").empty()};
  for (const auto& script : object_member(manifest, "scripts")) {
    if (script.value().is_string() && !script.value().get_string().empty())
      package.scripts.emplace_back(script.key());
  }
  return package;
}

// npm's rule for the default: the program named after the package, or else the only one.
Result<NpmPrograms> parse_npm_programs(std::string_view text) {
  const Json manifest = TRY(parse_json(text.starts_with("\ufeff") ? text.substr(3) : text));
  const std::string own_name(file_name(string_member(manifest, "name")));
  const JsonObject& programs = object_member(manifest, "bin");
  if (member(manifest, "bin").is_string() || programs.contains(own_name))
    return NpmPrograms{true, up_to_nul(own_name)};
  const auto is_first = [&](const auto& program) { return program.value() == programs.begin()->value(); };
  if (!programs.empty() && std::ranges::all_of(programs, is_first))
    return NpmPrograms{true, up_to_nul(file_name(programs.begin()->key()))};
  NpmPrograms several;
  for (const auto& program : programs) several.all.emplace_back(program.key());
  return several;
}

Names parse_npm_script_tools(std::string_view text) {
  const Json manifest = parse_json(text).value_or(nullptr);
  Names tools;
  for (const char* event : {"preinstall", "install", "postinstall"}) {
    const std::string script = up_to_nul(string_member(member(manifest, "scripts"), event));
    Strings words;
    for (const std::string_view word : split(script, ' ')) {
      if (!word.empty() && words.size() < kMostScriptWords) words.emplace_back(word);
    }
    for (; !words.empty(); words.erase(words.begin())) {
      if (words[0] != "npx" && words[0] != "npm") continue;
      if (const auto request = packages::parse_request(words).value_or(std::nullopt))
        tools.items.insert(tools.items.end(), request->specs.begin(), request->specs.end());
    }
  }
  return tools;
}

Result<NpmLock> parse_npm_lock(std::string_view text) {
  const Json lock = TRY(parse_json(text));
  JsonObject packages = object_member(lock, "packages");
  for (auto& package : packages) {
    if (!package.value().is_object()) return fail("npm wrote a lock file that bulkhead cannot read");
    if (!member(package.value(), "resolved").is_null()) {
      return fail(
          "{} does not come from a registry (or npm is older than version 9), so it cannot be pinned. "
          "Install the server yourself and name its program in `command`",
          visible(package.key(), 200));
    }
    for (const char* key : {"license", "funding", "deprecated"}) package.value().get_object().erase(key);
  }
  NpmLock record;
  record.packages = std::move(packages);
  return record;
}

// A registry's offset from UTC, if it gives one, is less than the day in which ages are counted.
Result<NpmDates> parse_npm_dates(std::string_view text) {
  const Json package = TRY(parse_json(text));
  NpmDates found{string_member(package, "name")};
  const Json& times = member(package, "time");
  for (const auto& release : object_member(package, "time")) {
    const std::string date = string_member(times, release.key()).substr(0, 19);
    if (NpmDates::is_date(date)) found.dates.emplace(release.key(), date);
  }
  return found;
}

Result<Npmrc> parse_project_npmrc(std::string_view text) {
  return Npmrc{packages::parse_npmrc(TRY(decode_text(text)).text, {})};
}

Result<Registry> parse_npm_registry(std::string_view text) {
  Registry registry{TRY(packages::host_of(trim(text)))};
  if (!registry.within_bounds()) return fail("npm's registry is not named by a host name or an address");
  return registry;
}

Result<Requirements> parse_requirements(std::string_view text) {
  constexpr std::string_view kHashFlag = "--hash=";
  Requirements requirements;
  for (std::string_view line : split(text, '\n')) {
    if (line.ends_with('\\')) line.remove_suffix(1);
    line = trim(line);
    if (line.starts_with(kHashFlag) && !requirements.items.empty()) {
      requirements.items.back().hashes.emplace_back(line.substr(kHashFlag.size()));
    } else if (!packages::name_in_spec(line).empty()) {
      requirements.items.push_back({std::string(line)});
    }
  }
  if (!std::ranges::all_of(requirements.items, &Requirement::within_bounds))
    return fail("uv wrote a requirement that is not UTF-8");
  return requirements;
}

Names parse_wheel_record(std::string_view text) {
  Names files;
  for (const std::string_view line : split(text, '\n')) {
    // A listed file is left out of the digest, so a name with a NUL must not be shortened to a real one.
    if (const std::string_view name = line.substr(0, line.find(',')); !name.empty() && !name.contains('\0'))
      files.items.emplace_back(name);
  }
  return files;
}

Names parse_venv_config(std::string_view text) {
  Names homes;
  for (const std::string_view line : split(text, '\n')) {
    const size_t equals = line.find('=');
    if (equals != std::string_view::npos && trim(line.substr(0, equals)) == "home")
      homes.items.push_back(up_to_nul(trim(line.substr(equals + 1))));
  }
  return homes;
}

Names parse_path_file(std::string_view text) {
  Names folders;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty() && !line.starts_with("import ")) folders.items.push_back(up_to_nul(trim(line)));
  }
  return folders;
}

// The finder holds a dictionary such as {'name': '/folder/name'}.
Names parse_editable_finder(std::string_view text) {
  Names folders;
  for (const std::string_view part : split(text, '\'')) {
    if (part.starts_with('/')) folders.items.push_back(parent_path(up_to_nul(part)));
  }
  return folders;
}

Names parse_console_script(std::string_view text) {
  Names modules;
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() > 3 && words[0] == "from" && words[2] == "import")
      modules.items.push_back(up_to_nul(words[1]));
  }
  return modules;
}

// Any key of that name counts, in whichever table: each build tool keeps scripts in another.
Names find_pyproject_script(std::string_view text, const std::string& name) {
  std::string compact(text);
  std::erase_if(compact, [](char letter) { return std::string_view(" \t\"'").contains(letter); });
  const bool found = std::ranges::any_of(std::string_view("\n{,."),
                                         [&](char before) { return compact.contains(before + name + "="); });
  return found ? Names{{up_to_nul(name)}} : Names{};
}

Names parse_git_link(std::string_view text) { return git_values(text, "gitdir"); }

GitConfig parse_git_config(std::string_view text) {
  return {git_values(text, "hooksPath"), git_values(text, "path")};
}

}  // namespace bulkhead::manifests
