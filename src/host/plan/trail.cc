#include "host/plan/trail.h"

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

namespace bulkhead::plan {
namespace {

constexpr size_t kMostLinks = 40;

void step_through(Trail& trail, std::string_view path) {
  if (path.starts_with('/')) trail.path = "/";
  for (const std::string_view name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    const std::string folder = trail.path;
    trail.path = name == ".." ? parent_path(folder) : join_path(folder, name);
    if (trail.error != 0) continue;
    struct stat status{};
    if (::lstat(trail.path.c_str(), &status) != 0) trail.error = errno;
    trail.mode = status.st_mode;
    if (!S_ISLNK(trail.mode)) continue;

    const auto text = read_link(trail.path);
    if (!text || trail.links.size() >= kMostLinks) {
      trail.error = ELOOP;
      continue;
    }
    trail.links.push_back({std::exchange(trail.path, folder), *text});
    trail.mode = S_IFDIR;
    step_through(trail, *text);
  }
}

}  // namespace

Trail follow(std::string_view path, const std::string& from) {
  Trail trail{.path = from, .mode = S_IFDIR};
  step_through(trail, path);
  if (trail.error != 0) trail.mode = 0;
  return trail;
}

}  // namespace bulkhead::plan
