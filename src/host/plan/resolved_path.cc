#include "host/plan/resolved_path.h"

#include <utility>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

namespace bulkhead::plan {
namespace {

constexpr size_t kMostLinks = 40;

void step_through(ResolvedPath& resolved, std::string_view path) {
  if (path.starts_with('/')) resolved.path = "/";
  for (const std::string_view name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    const std::string folder = resolved.path;
    resolved.path = name == ".." ? parent_path(folder) : join_path(folder, name);
    if (resolved.error != 0) continue;
    struct stat status{};
    if (::lstat(resolved.path.c_str(), &status) != 0) resolved.error = errno;
    resolved.mode = status.st_mode;
    if (!S_ISLNK(resolved.mode)) continue;

    const auto text = read_link(resolved.path);
    if (!text || resolved.links.size() >= kMostLinks) {
      resolved.error = ELOOP;
      continue;
    }
    resolved.links.push_back({std::exchange(resolved.path, folder), *text});
    resolved.mode = S_IFDIR;
    step_through(resolved, *text);
  }
}

}  // namespace

ResolvedPath follow(std::string_view path, const std::string& from) {
  ResolvedPath resolved{.path = from, .mode = S_IFDIR};
  step_through(resolved, path);
  if (resolved.error != 0) resolved.mode = 0;
  return resolved;
}

}  // namespace bulkhead::plan
