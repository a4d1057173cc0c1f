#include "lib/sandbox/plan.h"

#include "lib/base/paths.h"

namespace bulkhead::sandbox {

const Mount* mount_at(const Plan& plan, std::string_view path) {
  const Mount* deepest = nullptr;
  for (const Mount& mount : plan.mounts) {
    if (mount.kind == Mount::Kind::link || mount.kind == Mount::Kind::pin || !is_within(path, mount.target))
      continue;
    if (deepest == nullptr || mount.target.size() >= deepest->target.size()) deepest = &mount;
  }
  return deepest;
}

}  // namespace bulkhead::sandbox
