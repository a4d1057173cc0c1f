#pragma once

#include <optional>
#include <string>

#include "lib/base/fd.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::sandbox {

// The nearest cgroup v2 folder at or above our own that was delegated to us with the memory and pids
// controllers. `membership` is the text of /proc/self/cgroup.
std::optional<std::string> find_delegated_cgroup(const std::string& mount_point, std::string_view membership);
std::optional<std::string> find_delegated_cgroup();

// Writes the limits, and reads them back.
Result<> write_cgroup_limits(const std::string& folder, const Limits& limits);

// One sandbox's cgroup. Drop it once its processes have ended.
class Cgroup {
 public:
  Cgroup() = default;
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { remove(); }

  Result<> create(const std::string& parent, const Limits& limits);
  void remove();
  int fd() const { return folder_.get(); }  // Negative if there is none.

 private:
  std::string path_;
  Fd folder_;
};

}  // namespace bulkhead::sandbox
