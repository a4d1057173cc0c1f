#include "host/monitor/lone_files.h"

#include <sys/stat.h>

#include <algorithm>

#include "lib/base/paths.h"
#include "lib/base/process.h"
#include "lib/ipc/channel.h"
#include "lib/sandbox/root.h"

namespace bulkhead::monitor {

Result<LoneFiles> LoneFiles::find(std::shared_ptr<const sandbox::Plan> plan, const Strings& granted,
                                  const sandbox::BrokerHandles& handles) {
  LoneFiles files;
  for (const sandbox::PlacedMount& mount : handles.mounts) {
    if (mount.is_folder || !mount.is_in_place || std::ranges::count(granted, mount.target) == 0) continue;
    // Inside another grant the old mount is dropped, and the new file shows.
    const sandbox::Mount* outer = sandbox::mount_at(*plan, parent_path(mount.target));
    const bool is_topmost = sandbox::mount_at(*plan, mount.target)->kind == mount.kind;
    if (is_topmost && (outer == nullptr || outer->source != outer->target)) files.mounts_.push_back(mount);
  }
  if (files.mounts_.empty()) return files;
  files.plan_ = std::move(plan);
  files.user_namespace_ = TRY(duplicate(handles.namespaces.at(0).get()));
  files.mount_namespace_ = TRY(duplicate(handles.namespaces.at(1).get()));
  return files;
}

Strings LoneFiles::paths() const {
  Strings paths;
  for (const sandbox::PlacedMount& mount : mounts_) paths.push_back(mount.target);
  return paths;
}

Result<broker::RenewedFiles> LoneFiles::renew_in_child(std::vector<sandbox::PlacedMount> stale) const {
  auto ends = TRY(ipc::Channel::make_pair());
  const Process child =
      TRY(fork_process({user_namespace_.get(), mount_namespace_.get(), ends.second.fd()}, [&] {
        const auto renew = [&]() -> Result<broker::RenewedFiles> {
          Fd writable =
              TRY(sandbox::renew_file_mounts(*plan_, user_namespace_.get(), mount_namespace_.get(), stale));
          return broker::RenewedFiles{stale, std::move(writable)};
        };
        return ends.second.send<Result<broker::RenewedFiles>>(renew()) ? 0 : 1;
      }));
  ends.second.close();
  return TRY(ends.first.receive<Result<broker::RenewedFiles>>());
}

broker::RenewedFiles LoneFiles::renew() {
  std::vector<sandbox::PlacedMount> stale;
  for (const sandbox::PlacedMount& mount : mounts_) {
    struct stat now{};
    if (::lstat(mount.target.c_str(), &now) == 0 && S_ISREG(now.st_mode) &&
        (now.st_dev != mount.device || now.st_ino != mount.inode))
      stale.push_back(mount);
  }
  if (stale.empty()) return {};
  Result<broker::RenewedFiles> renewed = renew_in_child(stale);
  for (const sandbox::PlacedMount& mount : renewed ? renewed->mounts : stale) {
    const auto known = std::ranges::find(mounts_, mount.target, &sandbox::PlacedMount::target);
    if (renewed) {
      *known = mount;
      continue;
    }
    say("{} was replaced, and the server has the old file until it is restarted: {}", visible(mount.target),
        renewed.error().message);
    mounts_.erase(known);
  }
  return renewed ? *std::move(renewed) : broker::RenewedFiles();
}

}  // namespace bulkhead::monitor
