#include "host/trust/exact_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "lib/base/file_draft.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"

namespace bulkhead::trust {
namespace {

Failure cannot_open_exactly(const std::string& path) {
  if (errno == ELOOP) return fail("{} is a symlink, or lies behind one", visible(path));
  return fail_errno("open {}", visible(path));
}

Result<Fd> open_or_make_folder(const std::string& path) {
  Fd folder = open_exactly(path, O_RDONLY | O_DIRECTORY);
  if (!folder && errno == ENOENT) {
    const Fd parent = TRY(open_or_make_folder(parent_path(path)));
    if (::mkdirat(parent.get(), std::string(file_name(path)).c_str(), 0755) != 0 && errno != EEXIST)
      return fail_errno("create the folder {}", visible(path));
    folder = open_exactly(path, O_RDONLY | O_DIRECTORY);
  }
  if (!folder) return cannot_open_exactly(path);
  return folder;
}

bool is_still_at(const Fd& folder, const std::string& path) {
  const Fd again = open_exactly(path, O_PATH | O_DIRECTORY);
  struct stat one{};
  struct stat other{};
  return again && ::fstat(folder.get(), &one) == 0 && ::fstat(again.get(), &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

}  // namespace

Fd open_exactly(const std::string& path, int flags) {
  open_how how{.flags = static_cast<uint64_t>(flags | O_NOFOLLOW | O_CLOEXEC),
               .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof how)));
}

Result<std::optional<FileVersion>> read_exactly(const std::string& path, size_t limit) {
  const Fd file = open_exactly(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file && errno == ENOENT) return std::nullopt;
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return cannot_open_exactly(path);
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", visible(path));
  if (std::cmp_greater(status.st_size, limit)) return fail("{} is too large to show", visible(path));
  return FileVersion{TRY(read_all(file.get(), limit)), status.st_mode & 0777};
}

Result<> write_exactly(const std::string& path, const FileVersion& version, const std::string& draft_name) {
  const Fd folder = TRY(open_or_make_folder(parent_path(path)));
  FileDraft draft = TRY(FileDraft::create(fmt::format("/proc/self/fd/{}/{}", folder.get(), draft_name)));
  if (::fchmod(draft.fd(), version.mode) != 0) return fail_errno("set the mode of {}", visible(path));
  TRY(write_all(draft.fd(), version.content));
  TRY(draft.publish());
  // A server can move a folder only until it holds a guarded name, as it now does.
  Result<> placed;
  if (!is_still_at(folder, parent_path(path))) {
    placed = fail("the folder of {} was moved meanwhile", visible(path));
  } else if (::renameat(folder.get(), draft_name.c_str(), folder.get(),
                        std::string(file_name(path)).c_str()) != 0) {
    placed = fail_errno("replace {}", visible(path));
  }
  placed ? ::fsync(folder.get()) : ::unlinkat(folder.get(), draft_name.c_str(), 0);
  return placed;
}

Result<> remove_exactly(const std::string& path) {
  const Fd folder = open_exactly(parent_path(path), O_PATH | O_DIRECTORY);
  if (!folder) return cannot_open_exactly(path);
  if (::unlinkat(folder.get(), std::string(file_name(path)).c_str(), 0) != 0)
    return fail_errno("remove {}", visible(path));
  return {};
}

}  // namespace bulkhead::trust
