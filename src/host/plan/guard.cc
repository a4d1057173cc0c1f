#include "host/plan/guard.h"

#include <unistd.h>

#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

Failure cannot_take_back(const Draft& draft, const std::string& path, std::string_view what) {
  return fail_usage(
      "the landlock tier cannot guard {} ({}) inside {}. Grant narrower folders, or use the default "
      "isolation",
      draft.show(path), what, draft.show(draft.mount_at(path)->target));
}

// Else a server could point the name somewhere else.
void fix_links(Draft& draft, const Trail& trail) {
  for (const Trail::Link& link : trail.links) {
    if (!draft.can_write_host(link.path)) continue;
    pin_folders_above(draft, link.path);
    draft.add(Mount::Kind::protect, link.path);
  }
}

Result<> guard_links(Draft& draft, const Trail& trail, std::string_view what) {
  for (const Trail::Link& link : trail.links) {
    if (!draft.has_mounts() && draft.can_write_host(link.path))
      return cannot_take_back(draft, link.path, what);
  }
  fix_links(draft, trail);
  return {};
}

}  // namespace

void pin_folders_above(Draft& draft, const std::string& path) {
  for (std::string folder = parent_path(path); folder != "/"; folder = parent_path(folder)) {
    if (draft.can_write_host(folder) && draft.mount_at(folder)->target != folder)
      draft.add(Mount::Kind::pin, folder);
  }
}

Result<> hide_closed_folder(Draft& draft, std::string path) {
  struct stat status{};
  while (::lstat(path.c_str(), &status) != 0 && path != "/") path = parent_path(path);
  if (status.st_uid != ::geteuid() || !draft.can_write_host(path)) return {};
  if (draft.mount_at(path)->target == path) {
    return fail_usage("the granted folder {} cannot be listed. Run: chmod u+rx {}", draft.show(path),
                      visible(shell_quote(path)));
  }
  return hide(draft, {.path = path, .mode = status.st_mode}, "a folder that cannot be listed");
}

Result<> hide(Draft& draft, const Trail& trail, std::string_view what) {
  if (trail.is_file()) draft.guarded.push_back({Mount::Kind::hide, "", trail.path});
  TRY(guard_links(draft, trail, what));
  if (trail.error == EACCES) return hide_closed_folder(draft, trail.path);
  if (!trail.exists() || !draft.shows_host(trail.path)) return {};
  if (!draft.has_mounts()) return cannot_take_back(draft, trail.path, what);
  std::erase_if(draft.plan.mounts, [&](const Mount& mount) { return mount.target == trail.path; });
  pin_folders_above(draft, trail.path);
  draft.add(Mount::Kind::hide, trail.path);
  return {};
}

Result<> protect(Draft& draft, const Trail& trail, std::string_view what) {
  if (trail.is_file()) draft.guarded.push_back({Mount::Kind::protect, "", trail.path});
  TRY(guard_links(draft, trail, what));
  if (trail.error == EACCES) return hide_closed_folder(draft, trail.path);
  if (!trail.exists()) return {};
  if (!draft.has_mounts())
    return draft.can_write_host(trail.path) ? cannot_take_back(draft, trail.path, what) : Result<>();
  pin_folders_above(draft, trail.path);
  if (draft.can_write_host(trail.path)) draft.add(Mount::Kind::protect, trail.path);
  return {};
}

}  // namespace bulkhead::plan
