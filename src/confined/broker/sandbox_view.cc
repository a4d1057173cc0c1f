#include "confined/broker/sandbox_view.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "confined/broker/capability_scope.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {
namespace {

using MountKind = sandbox::Mount::Kind;

Result<Fd> open_exactly(int folder, const char* path, int flags, mode_t mode, uint64_t resolve) {
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const open_how how{.flags = static_cast<uint32_t>(flags | O_CLOEXEC),
                     .mode = creates ? mode : 0,
                     .resolve = resolve | RESOLVE_NO_SYMLINKS};
  Fd file(static_cast<int>(::syscall(SYS_openat2, folder, path, &how, sizeof how)));
  if (!file) return fail_with(errno == EXDEV ? EACCES : errno);
  return file;
}

std::string_view folder_above(std::string_view path) { return path.substr(0, path.rfind('/')); }

}  // namespace

std::vector<FolderEntry> list_entries(Fd folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) std::array<char, 32768> buffer;  // Filled by getdents64.
  for (ssize_t size = 0; (size = ::getdents64(folder.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer.at(at));
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      struct stat status{.st_mode = static_cast<mode_t>(DTTOIF(entry->d_type))};
      if (entry->d_type == DT_UNKNOWN) ::fstatat(folder.get(), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
      entries.push_back({std::string(name), status.st_mode & S_IFMT});
    }
  }
  return entries;
}

SandboxView::SandboxView(std::vector<sandbox::PlacedMount> mounts, Strings lone_files, Fd proc, Fd writable)
    : lone_files_(std::move(lone_files)), proc_(std::move(proc)), writable_(std::move(writable)) {
  for (sandbox::PlacedMount& mount : mounts) areas_.push_back({std::move(mount)});
  for (Area& area : areas_) {
    // A guard lies over what grants the path, and is reached from there.
    if (area.mount.kind != MountKind::hide && area.mount.kind != MountKind::protect)
      by_target_.insert_or_assign(area.mount.target, &area);
  }
  // Private areas are searched without leaving their mount, so a guard in one must be an area itself.
  for (Area& area : areas_) {
    if (area.mount.kind != MountKind::hide && area.mount.kind != MountKind::protect) continue;
    const sandbox::PlacedMount* below = mount_at(area.mount.target);
    if (below == nullptr || !below->is_in_place || below->target == area.mount.target)
      by_target_.insert_or_assign(area.mount.target, &area);
  }
}

const sandbox::PlacedMount* SandboxView::mount_at(std::string_view path) const {
  for (; !path.empty(); path = folder_above(path)) {
    if (const auto found = by_target_.find(path); found != by_target_.end()) return &found->second->mount;
  }
  return nullptr;
}

bool SandboxView::is_in_write_grant(std::string_view path) const {
  const sandbox::PlacedMount* mount = mount_at(path);
  return mount != nullptr && mount->kind == MountKind::write;
}

bool SandboxView::is_lone_file(const std::string& path) const {
  return std::ranges::count(lone_files_, fold_path(path)) > 0;
}

void SandboxView::renew(RenewedFiles renewed) {
  if (renewed.writable) writable_ = std::move(renewed.writable);
  for (const sandbox::PlacedMount& mount : renewed.mounts) {
    Area& area = *by_target_.at(mount.target);
    area.mount.device = mount.device;
    area.mount.inode = mount.inode;
    area.top.close();
  }
}

// Of grants inside one another, the outermost: the user may replace an inner one, which drops its mount.
SandboxView::Area* SandboxView::area_at(std::string_view path) {
  const sandbox::PlacedMount* mount = mount_at(path);
  while (mount != nullptr && mount->is_in_place) {
    const sandbox::PlacedMount* outer = mount_at(folder_above(mount->target));
    if (outer == nullptr || !outer->is_in_place) break;
    mount = outer;
  }
  return mount == nullptr ? nullptr : by_target_.at(mount->target);
}

Result<int> SandboxView::top_of(Area& area) const {
  if (area.top) return area.top.get();
  Fd top = TRY(open_exactly(AT_FDCWD, area.mount.target.c_str(), O_PATH | O_NOFOLLOW, 0, 0));
  struct stat status{};
  if (::fstat(top.get(), &status) != 0 || status.st_dev != area.mount.device ||
      status.st_ino != area.mount.inode)
    return fail_with(ENOENT);
  area.top = std::move(top);
  return area.top.get();
}

Result<Fd> SandboxView::open(const std::string& path, int flags, mode_t mode) {
  Area* area = area_at(path);
  // A mount that has been moved away leaves its path to the private folder that it lay in.
  while (area != nullptr && !top_of(*area)) {
    area = area_at(folder_above(area->mount.target));
    if (area == nullptr || area->mount.is_in_place || area->mount.kind == MountKind::read)
      return fail_with(ENOENT);
  }
  // The root's own folders are read-only, so nothing can be moved there.
  if (area == nullptr) return open_exactly(AT_FDCWD, path.c_str(), flags, mode, 0);
  const int top = area->top.get();
  const sandbox::PlacedMount& mount = area->mount;
  if (path == mount.target && !mount.is_folder) return reopen(top, flags);
  const bool is_hosts = mount.is_in_place || mount.kind == MountKind::read;
  return open_exactly(top, path == mount.target ? "." : &path[mount.target.size() + 1], flags, mode,
                      is_hosts ? 0 : RESOLVE_NO_XDEV);
}

Result<Fd> SandboxView::open_writable(const std::string& path, int flags, mode_t mode) const {
  return open_exactly(writable_.get(), path == "/" ? "." : &path[1], flags, mode, 0);
}

Result<Fd> SandboxView::reopen(int file, int flags) {
  Fd opened(::openat(AT_FDCWD, path_for(file).c_str(), (flags & ~O_NOFOLLOW) | O_CLOEXEC, 0));
  if (!opened) return fail_with(errno);
  return opened;
}

Result<struct stat> SandboxView::status_of(const std::string& path) {
  const Fd file = TRY(open_even_if_closed([&] { return open(path, O_PATH | O_NOFOLLOW); }));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_with(errno);
  return status;
}

Result<std::string> SandboxView::read(const std::string& path, size_t limit) {
  if (!S_ISREG(TRY(status_of(path)).st_mode)) return fail_with(EINVAL);
  const Fd file = TRY(open_even_if_closed([&] { return open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY); }));
  return read_all(file.get(), limit);
}

}  // namespace bulkhead::broker
