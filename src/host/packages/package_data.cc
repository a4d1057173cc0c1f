#include "host/packages/package_data.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "host/packages/staging_area.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"

namespace bulkhead::packages {
namespace {

constexpr size_t kMostEntries = 200;  // Each costs mounts at every launch.

// What require() adds to a name, in the order that it tries them, before it tries a folder.
constexpr std::array<std::string_view, 4> kTriedEndings{"", ".js", ".json", ".node"};

mode_t kind_of(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? status.st_mode & S_IFMT : 0;
}

bool has_tried_ending(std::string_view name) {
  return std::any_of(kTriedEndings.begin() + 1, kTriedEndings.end(),
                     [&](auto ending) { return name.ends_with(ending); });
}

// A link to nowhere reads as no file at all. A bare name is taken by a folder instead, which Node tries last,
// so that a server with a cache.js can still have its cache folder.
Result<sandbox::Mount> reserve_name(const std::string& data, const std::string& name,
                                    const std::string& target) {
  const bool as_link = name == "node_modules" || has_tried_ending(name);
  const std::string path = join_path(data, name);
  const std::string nowhere = join_path(kPackageMountPoint, "absent");
  const auto is_taken = [&] {
    return as_link ? read_link(path).value_or("") == nowhere : kind_of(path) == S_IFDIR;
  };
  if (!is_taken()) {
    if (kind_of(path) != 0) TRY(set_aside(path));
    const int made = as_link ? ::symlink(nowhere.c_str(), path.c_str()) : ::mkdir(path.c_str(), 0700);
    if (made != 0) return fail_errno("create {}", visible(path));
  }
  return sandbox::Mount{as_link ? sandbox::Mount::Kind::protect : sandbox::Mount::Kind::pin, "",
                        join_path(target, name)};
}

// A server that loads whatever it finds beside itself would otherwise run code that it wrote earlier.
Result<> set_aside_planted_code(const std::string& data, const std::set<std::string>& covered) {
  const Strings names = TRY(list_folder(data));
  for (const auto& name : names) {
    const std::string path = join_path(data, name);
    struct stat status{};
    if (covered.contains(name) || ::lstat(path.c_str(), &status) != 0) continue;
    if (!looks_like_code(name) && !S_ISLNK(status.st_mode)) continue;
    // An empty file, or a link into the tree, is only a mount point left from another version of the package.
    if (status.st_size == 0 || is_within(read_link(path).value_or(""), kPackageMountPoint)) {
      TRY(remove_tree(path));
    } else if (looks_like_code(name)) {
      TRY(set_aside(path));
      say("the server had put code beside its own; {} was renamed so that it cannot load", visible(path));
    }
  }
  return {};
}

}  // namespace

bool looks_like_code(std::string_view name) {
  constexpr std::array kEndings{".js", ".cjs", ".mjs", ".node", ".ts", ".cts", ".mts", ".wasm"};
  return name == "node_modules" || name == "package.json" ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
}

Result<std::string> set_aside(const std::string& path) {
  const std::string name(file_name(path).substr(0, 200));
  std::string aside = fmt::format("{}/{}.aside-{}", parent_path(path), name, to_hex(random_bytes(4)));
  if (::rename(path.c_str(), aside.c_str()) != 0) return fail_errno("rename {}", visible(path));
  return aside;
}

std::vector<DataFolder> data_folders(const Folders& own, const std::string& key, const NpmProgram& program) {
  const std::string base =
      fmt::format("{}/package-data/{}/{}", own.state, key, replace_all(program.package_name, "/", "+"));
  std::vector<DataFolder> folders{{program.package, join_path(base, "package")}};
  if (parent_path(program.script) != program.package)
    folders.push_back({parent_path(program.script), join_path(base, "program")});
  return folders;
}

std::set<std::string> shadowing_names(const std::string& code, const Strings& names) {
  std::set<std::string> shadows{"node_modules", "package.json"};
  for (const auto& name : names) {
    if (name == "node_modules") continue;
    const bool is_module_folder = kind_of(join_path(code, name)) == S_IFDIR;
    if (!is_module_folder && !has_tried_ending(name)) continue;
    const std::string stem = is_module_folder ? name : name.substr(0, name.rfind('.'));
    for (const std::string_view ending : kTriedEndings) {
      const std::string tried = stem + std::string(ending);
      if (tried == name && !is_module_folder) break;
      if (!stem.empty() && stem != "." && stem != "..") shadows.insert(tried);
    }
  }
  for (const auto& name : names) shadows.erase(name);
  return shadows;
}

Result<> mount_data(const std::string& data, const std::string& code, const std::string& target,
                    std::vector<sandbox::Mount>& mounts) {
  const Strings names = TRY(list_folder(code));
  const auto is_link = [&](const std::string& name) { return kind_of(join_path(code, name)) == S_IFLNK; };
  if (names.size() > kMostEntries || std::ranges::any_of(names, is_link)) return {};
  TRY(make_folders(data));
  ::chmod(data.c_str(), 0700);  // The server may have changed the mode.
  const Fd lock = TRY(lock_path(parent_path(data)));

  // The package's folder has mounted the program's folder read-only. This takes its place.
  std::erase_if(mounts, [&](const sandbox::Mount& mount) { return mount.target == target; });
  mounts.push_back({sandbox::Mount::Kind::storage, data, target});
  for (const auto& name : names) {
    mounts.push_back({sandbox::Mount::Kind::read, join_path(code, name), join_path(target, name)});
  }
  std::set<std::string> covered = shadowing_names(code, names);
  for (const auto& name : covered) mounts.push_back(TRY(reserve_name(data, name, target)));
  covered.insert(names.begin(), names.end());
  return set_aside_planted_code(data, covered);
}

}  // namespace bulkhead::packages
