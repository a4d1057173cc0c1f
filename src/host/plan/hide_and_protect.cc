#include "host/plan/hide_and_protect.h"

#include <unistd.h>

#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

Failure landlock_cannot_guard(const PlanBuilder& builder, const std::string& path, std::string_view what) {
  return fail_usage(
      "the landlock tier cannot guard {} ({}) inside {}. Grant narrower folders, or use the default "
      "isolation",
      builder.show(path), what, builder.show(builder.mount_at(path)->target));
}

// Makes each symlink on the way read-only, or a server could point the guarded name somewhere else.
void freeze_links(PlanBuilder& builder, const ResolvedPath& resolved) {
  for (const ResolvedPath::Link& link : resolved.links) {
    if (!builder.can_write_host(link.path)) continue;
    pin_folders_above(builder, link.path);
    builder.add(Mount::Kind::protect, link.path);
  }
}

Result<> guard_links(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what) {
  for (const ResolvedPath::Link& link : resolved.links) {
    builder.fixed_guards.push_back({link.path, Standing::Level::read_only});
    if (!builder.has_mounts() && builder.can_write_host(link.path))
      return landlock_cannot_guard(builder, link.path, what);
  }
  freeze_links(builder, resolved);
  return {};
}

}  // namespace

void pin_folders_above(PlanBuilder& builder, const std::string& path) {
  for (std::string folder = parent_path(path); folder != "/"; folder = parent_path(folder)) {
    if (builder.can_write_host(folder) && builder.mount_at(folder)->target != folder)
      builder.add(Mount::Kind::pin, folder);
  }
}

Result<> hide_unlistable_folder(PlanBuilder& builder, std::string path) {
  struct stat status{};
  while (::lstat(path.c_str(), &status) != 0 && path != "/") path = parent_path(path);
  if (status.st_uid != ::geteuid() || !builder.can_write_host(path)) return {};
  if (builder.mount_at(path)->target == path) {
    return fail_usage("the granted folder {} cannot be listed. Run: chmod u+rx {}", builder.show(path),
                      visible(shell_quote(path)));
  }
  return hide(builder, {.path = path, .mode = status.st_mode}, "a folder that cannot be listed");
}

Result<> hide(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what) {
  if (resolved.is_file()) builder.guarded.push_back({Mount::Kind::hide, "", resolved.path});
  builder.fixed_guards.push_back({resolved.path, Standing::Level::hidden});
  TRY(guard_links(builder, resolved, what));
  if (resolved.error == EACCES) return hide_unlistable_folder(builder, resolved.path);
  if (!resolved.exists() || !builder.shows_host(resolved.path)) return {};
  if (!builder.has_mounts()) return landlock_cannot_guard(builder, resolved.path, what);
  std::erase_if(builder.plan.mounts, [&](const Mount& mount) { return mount.target == resolved.path; });
  pin_folders_above(builder, resolved.path);
  builder.add(Mount::Kind::hide, resolved.path);
  return {};
}

Result<> protect(PlanBuilder& builder, const ResolvedPath& resolved, std::string_view what) {
  if (resolved.is_file()) builder.guarded.push_back({Mount::Kind::protect, "", resolved.path});
  builder.fixed_guards.push_back({resolved.path, Standing::Level::read_only});
  TRY(guard_links(builder, resolved, what));
  if (resolved.error == EACCES) return hide_unlistable_folder(builder, resolved.path);
  if (!resolved.exists()) return {};
  if (!builder.has_mounts())
    return builder.can_write_host(resolved.path) ? landlock_cannot_guard(builder, resolved.path, what)
                                                 : Result<>();
  pin_folders_above(builder, resolved.path);
  if (builder.can_write_host(resolved.path)) builder.add(Mount::Kind::protect, resolved.path);
  return {};
}

}  // namespace bulkhead::plan
