#include "host/plan/layouts.h"

#include <algorithm>

#include "host/plan/credential_files.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/json/json.h"

namespace bulkhead::plan {
namespace {

constexpr size_t kSmallFile = 1 << 20;
constexpr size_t kMostNeighbours = 200;

// In the folder above "bin", these show that the folder is one runtime's and nothing else.
constexpr std::string_view kPrefixMarks[] = {"pyvenv.cfg",   "conda-meta",     "lib/node_modules",
                                             "include/node", "bin/volta-shim", "lib/ruby",
                                             "lib/jvm.cfg",  "pkg/tool"};
constexpr std::string_view kPackageMarks[] = {"pyproject.toml", "setup.py", "deno.json"};

bool has_python_library(const std::string& prefix) {
  return std::ranges::any_of(
      list_folder(join_path(prefix, "lib")).value_or(Strings{}),
      [](const std::string& name) { return name.starts_with("python3") || name.starts_with("pypy3"); });
}

// A mark counts only if no server could have made it without having the whole folder anyway.
bool is_prefix(const Draft& draft, const std::string& folder) {
  const auto counts = [&](std::string_view mark) {
    const std::string path = join_path(folder, mark);
    return path_exists(path) && (draft.is_distrusted(folder) || !draft.is_distrusted(path));
  };
  return std::ranges::any_of(kPrefixMarks, counts) || (counts("lib") && has_python_library(folder));
}

void imply_base_of_venv(Draft& draft, const std::string& venv) {
  const Trail pointer = follow("pyvenv.cfg", venv);
  if (!pointer.is_file() || draft.is_distrusted(pointer.path) ||
      draft.first_distrusted_link(pointer) != nullptr)
    return;
  const std::string text = read_file(pointer.path, kSmallFile).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos || trim(line.substr(0, equals)) != "home") continue;
    const Trail base = follow(parent_path(trim(line.substr(equals + 1))));
    if (has_python_library(base.path)) imply(draft, base);
  }
}

std::string read_small_file(const std::string& folder, std::string_view name) {
  const Trail trail = follow(join_path(folder, name));
  return trail.is_file() ? read_file(trail.path, kSmallFile).value_or("") : "";
}

// A .pth file lists folders; setuptools maps names to them in a finder: {'name': '/folder/name'}.
void add_editable_folders(const std::string& site, Strings& folders) {
  for (const std::string& name : list_folder(site).value_or(Strings{})) {
    const bool is_finder = name.starts_with("__editable__") && name.ends_with("_finder.py");
    if (!is_finder && !name.ends_with(".pth")) continue;
    const std::string text = read_small_file(site, name);
    for (const std::string_view part : split(text, is_finder ? '\'' : '\n')) {
      if (is_finder && part.starts_with('/')) folders.push_back(parent_path(part));
      if (!is_finder && !trim(part).empty() && !part.starts_with("import "))
        folders.push_back(join_path(site, trim(part)));
    }
  }
}

// A package.json with no name only sets the module type of its folder.
bool is_package(const std::string& folder) {
  if (std::ranges::any_of(kPackageMarks,
                          [&](std::string_view mark) { return follow(mark, folder).is_file(); }))
    return true;
  if (!follow("package.json", folder).is_file()) return false;
  const Json manifest =
      parse_json(read_file(join_path(folder, "package.json"), kSmallFile).value_or("")).value_or(nullptr);
  return !string_member(manifest, "name").empty() || !object_member(manifest, "dependencies").empty();
}

bool is_module_for(const std::string& script, const std::string& path) {
  const auto is_javascript = [](std::string_view name) {
    return name.ends_with(".js") || name.ends_with(".mjs") || name.ends_with(".cjs") || name.ends_with(".ts");
  };
  if (!script.ends_with(".py")) return is_javascript(script) && is_javascript(path);
  return path.ends_with(".py") || path_exists(path + "/__init__.py");
}

// With no package to say what belongs to a script, it gets the source files that it could import.
void imply_neighbours(Draft& draft, const std::string& script) {
  const std::string folder = parent_path(script);
  if (is_too_broad(folder, draft.home.path) || draft.shows_host(folder)) return;
  Strings names = list_folder(folder).value_or(Strings{});
  std::erase_if(names,
                [&](const std::string& name) { return !is_module_for(script, join_path(folder, name)); });
  names.resize(std::min(names.size(), kMostNeighbours));
  for (const std::string& name : names) {
    if (const Trail module = follow(name, folder); module.links.empty()) imply(draft, module);
  }
}

}  // namespace

void imply_installation(Draft& draft, const std::string& program) {
  const std::string folder = parent_path(program);
  const std::string prefix = parent_path(folder);
  if (is_within(program, "/usr") && !path_exists(join_path(prefix, "pyvenv.cfg"))) return;
  if (const size_t cellar = program.find("/Cellar/"); cellar != std::string::npos) {
    imply(draft, follow(program.substr(0, cellar)));  // Homebrew's programs load each other's libraries.
  } else if (file_name(folder) == "shims" &&
             (is_folder(prefix + "/versions") || is_folder(prefix + "/installs"))) {
    imply(draft, follow(prefix));  // pyenv, rbenv, asdf, mise.
  } else if (file_name(folder) == "bin" && is_prefix(draft, prefix)) {
    // Of a shared prefix such as ~/.local, only the libraries.
    imply(draft, follow(is_too_broad(prefix, draft.home.path) ? join_path(prefix, "lib") : prefix));
    imply_base_of_venv(draft, prefix);
  } else if (path_exists(join_path(folder, "resources.pak"))) {
    imply(draft, follow(folder));  // Chromium and Electron.
  }
}

std::string imply_package(Draft& draft, const std::string& script) {
  const std::string package = find_package(draft, script);
  const bool is_python = script.ends_with(".py");
  for (std::string folder = parent_path(script); folder != "/"; folder = parent_path(folder)) {
    if (file_name(folder) == "node_modules" || folder == package) imply(draft, follow(folder));
    if (const Trail modules = follow("node_modules", folder); !is_python && modules.is_folder())
      imply(draft, modules);
  }
  if (package.empty()) imply_neighbours(draft, script);
  return package;
}

std::string find_package(const Draft& draft, const std::string& script) {
  // What lies above these is somebody else's.
  for (std::string folder = parent_path(script);
       file_name(folder) != "node_modules" && !is_too_broad(folder, draft.home.path);
       folder = parent_path(folder)) {
    if (is_package(folder)) return folder;
  }
  return "";
}

std::string find_project(const Draft& draft, std::string folder, std::string_view manifest) {
  for (; !is_too_broad(folder, draft.home.path); folder = parent_path(folder)) {
    if (follow(manifest, folder).is_file()) return folder;
  }
  return "";
}

bool has_npm_script(const std::string& project, const std::string& name) {
  const Json manifest = parse_json(read_small_file(project, "package.json")).value_or(nullptr);
  // npm starts server.js for want of a script.
  return name == "start" || !string_member(member(manifest, "scripts"), name).empty();
}

bool has_python_script(const std::string& project, const std::string& name) {
  std::string text = read_small_file(project, "pyproject.toml");
  std::erase_if(text, [](char letter) { return std::string_view(" \t\"'").contains(letter); });
  return std::ranges::any_of(std::string_view("\n{,."),
                             [&](char before) { return text.contains(before + name + "="); });
}

Strings python_libraries(const std::string& program) {
  const std::string prefix = parent_path(parent_path(program));
  Strings folders;
  for (const std::string& library : {join_path(prefix, "lib"), join_path(prefix, "local/lib")}) {
    for (const std::string& version : list_folder(library).value_or(Strings{})) {
      if (!version.starts_with("python3") && !version.starts_with("pypy3")) continue;
      for (const char* name : {"site-packages", "dist-packages"}) {
        const std::string site = fmt::format("{}/{}/{}", library, version, name);
        folders.push_back(site);
        add_editable_folders(site, folders);
      }
    }
  }
  return folders;
}

Strings console_script_modules(const std::string& script) {
  constexpr size_t kLongestScript = 4096;
  Strings modules;
  if (file_name(parent_path(script)) != "bin" || script.ends_with(".py")) return modules;
  const std::string text = read_file(script, kLongestScript).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.size() > 3 && words[0] == "from" && words[2] == "import") modules.emplace_back(words[1]);
  }
  return modules;
}

}  // namespace bulkhead::plan
