#include <dirent.h>

#include <map>

#include "host/plan/hide_and_protect.h"
#include "host/plan/walk.h"

namespace bulkhead::plan {

Result<> guard_hard_links(PlanBuilder& builder) {
  if (builder.granted.empty()) return {};
  std::multimap<ino_t, std::pair<dev_t, Mount::Kind>> linked;
  struct stat status{};
  for (const Mount& file : builder.guarded) {
    if (::lstat(file.target.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1)
      linked.insert({status.st_ino, {status.st_dev, file.kind}});
  }
  if (linked.empty()) return {};

  std::vector<Mount> aliases;
  const auto note = [&](const WalkEntry& found) {
    for (auto [at, end] = linked.equal_range(found.inode); at != end; ++at) {
      if (::lstat(found.path.c_str(), &status) == 0 && status.st_dev == at->second.first)
        aliases.push_back({at->second.second, "", found.path});
    }
    return found.type == DT_DIR;
  };
  for (const Mount& grant : builder.granted) walk(grant.target, kMostFolders, note);
  constexpr std::string_view kWhat = "a hard link to a guarded file";
  for (const Mount& alias : aliases)
    TRY((alias.kind == Mount::Kind::hide ? hide : protect)(builder, follow(alias.target), kWhat));
  return {};
}

}  // namespace bulkhead::plan
