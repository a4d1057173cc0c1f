#include "lib/sandbox/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/leftovers.h"
#include "lib/sandbox/namespaces.h"

namespace bulkhead::sandbox {
namespace {

constexpr uint64_t kMostPids = 4 << 20;

// Root can write any cgroup, but may use only one that its manager marked as handed over.
bool is_delegated(const std::string& folder) {
  if (::access(folder.c_str(), W_OK) != 0 || ::access((folder + "/cgroup.procs").c_str(), W_OK) != 0)
    return false;
  if (::geteuid() == 0 && ::getxattr(folder.c_str(), "user.delegate", nullptr, 0) < 0 &&
      ::getxattr(folder.c_str(), "trusted.delegate", nullptr, 0) < 0) {
    return false;
  }
  const std::string enabled = read_file(folder + "/cgroup.subtree_control").value_or("");
  const auto controllers = split(trim(enabled), ' ');
  return std::ranges::count(controllers, "memory") > 0 && std::ranges::count(controllers, "pids") > 0;
}

Result<> write_limit(const std::string& path, uint64_t value) {
  TRY(write_setting(path, std::to_string(value)));
  const std::string text = TRY(read_file(path));
  const auto taken = parse_integer(trim(text));
  if (!taken || static_cast<uint64_t>(*taken) > value)
    return fail("{} did not take the limit {}", path, value);
  return {};
}

}  // namespace

std::optional<std::string> find_delegated_cgroup(const std::string& mount_point,
                                                 std::string_view membership) {
  for (const std::string_view line : split(membership, '\n')) {
    if (!line.starts_with("0::/") || line.contains("/..")) continue;
    for (std::string folder = join_path(mount_point, line.substr(4)); is_within(folder, mount_point);
         folder = parent_path(folder)) {
      if (is_delegated(folder)) return folder;
    }
  }
  return std::nullopt;
}

std::optional<std::string> find_delegated_cgroup() {
  if (!path_exists("/sys/fs/cgroup/cgroup.controllers")) return std::nullopt;
  return find_delegated_cgroup("/sys/fs/cgroup", read_file("/proc/self/cgroup").value_or(""));
}

Result<> write_cgroup_limits(const std::string& folder, const Limits& limits) {
  TRY(write_limit(folder + "/memory.max", limits.memory));
  if (path_exists(folder + "/memory.swap.max")) TRY(write_limit(folder + "/memory.swap.max", 0));
  return write_limit(folder + "/pids.max", std::min(limits.processes + 1, kMostPids));  // One is init.
}

Result<> Cgroup::create(const std::string& parent, const Limits& limits) {
  for (const std::string& stale : find_leftovers(parent)) ::rmdir(stale.c_str());
  const std::string path = join_path(parent, temporary_name());
  if (::mkdir(path.c_str(), 0755) != 0) return fail_errno("make the cgroup {}", path);
  path_ = path;
  TRY(write_cgroup_limits(path_, limits));
  folder_ = TRY(open_file(path_, O_RDONLY | O_DIRECTORY));
  return {};
}

void Cgroup::remove() {
  folder_.close();
  if (!path_.empty()) ::rmdir(std::exchange(path_, "").c_str());
}

}  // namespace bulkhead::sandbox
