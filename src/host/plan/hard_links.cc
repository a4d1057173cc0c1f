#include <dirent.h>

#include "host/plan/hide_and_protect.h"
#include "host/plan/walk.h"

namespace bulkhead::plan {

std::vector<broker::HardLinked> find_hard_linked(const PlanBuilder& builder) {
  std::vector<broker::HardLinked> linked;
  struct stat status{};
  for (const Mount& file : builder.guarded) {
    const auto level = file.kind == Mount::Kind::hide ? broker::Level::hidden : broker::Level::read_only;
    if (::lstat(file.target.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1)
      linked.push_back({status.st_dev, status.st_ino, level});
  }
  return linked;
}

Result<> guard_hard_links(PlanBuilder& builder) {
  if (builder.granted.empty() || builder.plan.broker) return {};
  const std::vector<broker::HardLinked> linked = find_hard_linked(builder);
  if (linked.empty()) return {};

  std::vector<broker::FixedGuard> aliases;
  const auto note = [&](const WalkEntry& found) {
    struct stat status{};
    for (const broker::HardLinked& file : linked) {
      if (file.inode == found.inode && ::lstat(found.path.c_str(), &status) == 0 &&
          status.st_dev == file.device)
        aliases.push_back({found.path, file.level});
    }
    return found.type == DT_DIR;
  };
  for (const Mount& grant : builder.granted) walk(grant.target, kMostFolders, note);
  constexpr std::string_view kWhat = "a hard link to a guarded file";
  for (const broker::FixedGuard& alias : aliases)
    TRY((alias.level == broker::Level::hidden ? hide : protect)(builder, follow(alias.path), kWhat));
  return {};
}

}  // namespace bulkhead::plan
