#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/json/json.h"

// The messages between privileged code and the confined process that parses, for it, files which a package's
// author or a server may have written. Each ParseRequest is answered by a Result of its format's record.
namespace bulkhead::manifests {

enum class Format {
  package_json,      // PackageJson
  npm_programs,      // NpmPrograms, from an installed package's package.json
  npm_lock,          // NpmLock
  npm_registry,      // Registry, from the output of `npm config get registry`
  npmrc,             // Npmrc
  requirements,      // Requirements, from the output of `uv pip compile`
  wheel_record,      // Names: the files that a wheel's RECORD lists
  venv_config,       // Names: each `home` in pyvenv.cfg
  path_file,         // Names: the folders that a .pth file lists
  editable_finder,   // Names: the folders that setuptools' __editable__*_finder.py maps modules to
  console_script,    // Names: the modules that a script, as pip or uv writes one, imports from
  pyproject_script,  // Names: ParseRequest::name, if pyproject.toml may declare that script
  pyproject_needs,   // Names: the dependencies in pyproject.toml, and "." if the project itself is installed
  python_script,     // ScriptNeeds
  git_link,          // Names: each `gitdir` in a .git file
  git_config,        // GitConfig
  git_settings,      // GitSettings
  npm_script_tools,  // Names: the packages that the install scripts in package.json give to npx
  agent_git_settings,  // GitSettings, with those that only an agent's sandbox can honour
  npm_dates,           // NpmDates, from what a registry says of one package
};

constexpr auto spellings(Format /*format*/) {
  return std::to_array<std::string_view>(
      {"package_json",   "npm_programs",     "npm_lock",         "npm_registry",       "npmrc",
       "requirements",   "wheel_record",     "venv_config",      "path_file",          "editable_finder",
       "console_script", "pyproject_script", "pyproject_needs",  "python_script",      "git_link",
       "git_config",     "git_settings",     "npm_script_tools", "agent_git_settings", "npm_dates"});
}

struct ParseRequest {
  Format format = Format::package_json;
  Fd file;           // A regular file, open for reading.
  std::string name;  // What to look for, if the format says so.
};

// Paths or module names. The kernel would end one at a NUL, and so see another path than was checked.
struct Names {
  Strings items;

  bool within_bounds() const {
    return std::ranges::none_of(items, [](const std::string& item) { return item.contains('\0'); });
  }
};

// All empty if the file is not JSON.
struct PackageJson {
  std::string name;
  std::string version;
  bool has_dependencies = false;
  Strings scripts;  // Their names.
};

struct NpmPrograms {
  bool has_default = false;
  std::string default_name;  // What npx runs if no program is named. A file's name in node_modules/.bin.
  Strings all;               // For a message.

  bool within_bounds() const { return !default_name.contains('/') && !default_name.contains('\0'); }
};

// The "packages" of package-lock.json, less what says nothing about the code.
struct NpmLock {
  Json packages;

  // "resolved" would let `npm ci` fetch a package from elsewhere than the registry.
  bool within_bounds() const {
    return packages.is_object() && std::ranges::all_of(packages.get_object(), [](const auto& package) {
             return package.value().is_object() && member(package.value(), "resolved").is_null();
           });
  }
};

// When each version of a package was published, to the second.
struct NpmDates {
  std::string name;
  std::map<std::string, std::string> dates;

  // They are compared as text.
  static bool is_date(std::string_view text) {
    const auto fits = [](char c, char form) { return form == '0' ? c >= '0' && c <= '9' : c == form; };
    return std::ranges::equal(text, std::string_view("0000-00-00T00:00:00"), fits);
  }
  bool within_bounds() const {
    return std::ranges::all_of(dates, [](const auto& release) { return is_date(release.second); });
  }
};

struct Registry {
  std::string host;  // "host:port"

  // It becomes a grant, so it must be no pattern.
  bool within_bounds() const {
    constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789.-_:[]";
    return !host.empty() && host.size() <= 300 &&
           ascii_lower(host).find_first_not_of(kAllowed) == std::string::npos;
  }
};

// With each ${NAME} as it is written.
struct Npmrc {
  std::map<std::string, std::string> settings;
};

// It goes into the lock, which is JSON.
struct Requirement {
  std::string line;
  Strings hashes;

  bool within_bounds() const { return is_utf8(line) && std::ranges::all_of(hashes, is_utf8); }
};

struct Requirements {
  std::vector<Requirement> items;
};

// What the "# /// script" block of a Python script declares.
struct ScriptNeeds {
  Names requirements;
  std::string python;
};

// What a repository's configuration has git run or read, as written.
struct GitConfig {
  Names hook_folders;
  Names included_files;
};

struct GitVariable {
  std::string name;  // In lower case, as is a section's.
  std::string value;

  bool within_bounds() const { return !value.contains('\0'); }
};

struct GitSection {
  std::string name;
  std::string subsection;
  std::vector<GitVariable> variables;
};

// What a sandbox may know of one of the user's git configuration files.
struct GitSettings {
  std::vector<GitSection> sections;
  bool had_credentials = false;
  bool signs_commits = false;
};

}  // namespace bulkhead::manifests
