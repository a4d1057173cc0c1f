#include "lib/sandbox/file_call.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "lib/base/paths.h"

namespace bulkhead::sandbox {
namespace {

constexpr int kNone = -1;
constexpr int kSysFchmodat2 = 452;  // Newer than the installed headers.

// Which arguments hold what. A folder with no path is a descriptor.
struct Shape {
  struct Name {
    int folder = kNone;
    int path = kNone;
  };

  int number;
  FileCall::Op op;
  Name name = {};
  int rest = kNone;
  int flags = kNone;
  int implied_flags = 0;
  Name source = {};
};

constexpr auto make_shapes() {
  using enum FileCall::Op;
  constexpr Shape::Name kPath{kNone, 0};
  constexpr Shape::Name kAt{0, 1};
  constexpr Shape::Name kDescriptor{0, kNone};
  return std::to_array<Shape>({
      {SYS_openat, open, kAt, 3, 2},
      {SYS_newfstatat, look, kAt, kNone, 3},
      {SYS_statx, look, kAt, kNone, 2},
      {SYS_mkdirat, make_folder, kAt, 2},
      {SYS_mknodat, make_node, kAt, 2},
      {SYS_linkat, make_link, {2, 3}, kNone, 4, 0, kAt},
      {SYS_symlinkat, make_symlink, {1, 2}, kNone, kNone, 0, kPath},
      {SYS_unlinkat, remove, kAt, kNone, 2},
      {SYS_renameat, rename, {2, 3}, kNone, kNone, 0, kAt},
      {SYS_renameat2, rename, {2, 3}, kNone, 4, 0, kAt},
      {SYS_truncate, truncate, kPath, 1},
      {SYS_fchmod, set_mode, kDescriptor, 1},
      {SYS_fchmodat, set_mode, kAt, 2},
      {kSysFchmodat2, set_mode, kAt, 2, 3},
      {SYS_fchown, set_owner, kDescriptor, 1},
      {SYS_fchownat, set_owner, kAt, 2, 4},
      {SYS_utimensat, set_times, kAt, 2, 3},
      {SYS_setxattr, set_attribute, kPath, 1},
      {SYS_lsetxattr, set_attribute, kPath, 1, kNone, AT_SYMLINK_NOFOLLOW},
      {SYS_fsetxattr, set_attribute, kDescriptor, 1},
      {SYS_removexattr, remove_attribute, kPath, 1},
      {SYS_lremovexattr, remove_attribute, kPath, 1, kNone, AT_SYMLINK_NOFOLLOW},
      {SYS_fremovexattr, remove_attribute, kDescriptor, 1},
      {SYS_faccessat, access, kAt, 2},
      {SYS_faccessat2, access, kAt, 2, 3},
      {SYS_chdir, look, kPath},
      {SYS_readlinkat, read_link, kAt},
      {SYS_execve, run, kPath, 1},
      {SYS_execveat, run, kAt, 2, 4},
      {SYS_bind, bind, {}, 0},
      {SYS_connect, connect, {}, 0},
      {SYS_umask, set_umask},
#ifdef SYS_open
      {SYS_open, open, kPath, 2, 1},
      {SYS_creat, open, kPath, 1, kNone, O_CREAT | O_WRONLY | O_TRUNC},
      {SYS_mkdir, make_folder, kPath, 1},
      {SYS_mknod, make_node, kPath, 1},
      {SYS_link, make_link, {kNone, 1}, kNone, kNone, 0, kPath},
      {SYS_symlink, make_symlink, {kNone, 1}, kNone, kNone, 0, kPath},
      {SYS_unlink, remove, kPath},
      {SYS_rmdir, remove, kPath, kNone, kNone, AT_REMOVEDIR},
      {SYS_rename, rename, {kNone, 1}, kNone, kNone, 0, kPath},
      {SYS_chmod, set_mode, kPath, 1},
      {SYS_chown, set_owner, kPath, 1},
      {SYS_lchown, set_owner, kPath, 1, kNone, AT_SYMLINK_NOFOLLOW},
      {SYS_utime, set_times, kPath, 1},
      {SYS_utimes, set_times, kPath, 1},
      {SYS_futimesat, set_times, kAt, 2},
      {SYS_stat, look, kPath},
      {SYS_lstat, look, kPath, kNone, kNone, AT_SYMLINK_NOFOLLOW},
      {SYS_access, access, kPath, 1},
      {SYS_readlink, read_link, kPath},
#endif
  });
}

constexpr auto kShapes = make_shapes();

FileCall::Name name_from(const Result<std::string>& text, int folder, const CallingThread& thread) {
  if (!text) return {.error = text.error().code};
  if (text->empty()) return {.error = ENOENT};
  if (text->starts_with('/')) return {.path = *text};
  const Result<std::string> base = thread.path_of(folder);
  if (!base) return {.error = base.error().code};
  if (!base->starts_with('/')) return {.error = ENOTDIR};
  if (base->ends_with(" (deleted)")) {
    // A folder that has been removed still has a way up.
    std::string_view rest = *text;
    while (rest.starts_with("./") || rest.starts_with('/')) rest.remove_prefix(1);
    if (!thread.can_search(folder)) return {.error = EACCES};
    if (rest == ".." || rest.starts_with("../"))
      return {.path = parent_path(*base).append("/.").append(rest.substr(2))};
  }
  return {.path = join_path(*base, *text)};
}

FileCall::Name name_of_descriptor(int descriptor, const CallingThread& thread) {
  if (descriptor == AT_FDCWD) return name_from(".", AT_FDCWD, thread);
  const Result<std::string> path = descriptor < 0 ? fail_with(EBADF) : thread.path_of(descriptor);
  if (!path) return {.error = path.error().code};
  return {.path = *path, .descriptor = descriptor};
}

FileCall::Name read_name(const Notification& call, Shape::Name shape, bool may_be_empty, bool may_be_null,
                         const CallingThread& thread) {
  const int folder = shape.folder == kNone ? AT_FDCWD : static_cast<int>(call.arguments.at(shape.folder));
  if (shape.path == kNone)
    return shape.folder == kNone ? FileCall::Name() : name_of_descriptor(folder, thread);
  const uint64_t address = call.arguments.at(shape.path);
  if (address == 0 && may_be_null && folder != AT_FDCWD) return name_of_descriptor(folder, thread);
  const Result<std::string> text = thread.read_path(address);
  if (text && text->empty() && may_be_empty) return name_of_descriptor(folder, thread);
  return name_from(text, folder, thread);
}

void read_address(const Notification& call, const CallingThread& thread, FileCall& read) {
  const size_t size = std::min<size_t>(static_cast<uint32_t>(call.arguments[2]), sizeof(sockaddr_un));
  if (!thread.read(call.arguments[1], &read.address, size)) read.address = {};
  const char* path = &read.address.bytes[offsetof(sockaddr_un, sun_path)];
  if (read.address.any.sa_family == AF_UNIX && *path != 0) read.name = name_from(path, AT_FDCWD, thread);
}

}  // namespace

bool FileCall::opens_to_change() const { return (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) != 0; }

std::optional<FileCall> read_file_call(const Notification& call, const CallingThread& thread) {
  using Op = FileCall::Op;
  const auto* shape = std::ranges::find(kShapes, call.number, &Shape::number);
  if (shape == kShapes.end()) return std::nullopt;
  FileCall read{.op = shape->op, .number = call.number, .flags = shape->implied_flags};
  if (shape->flags != kNone) read.flags = static_cast<int>(call.arguments.at(shape->flags));
  for (size_t at = 0;
       shape->rest != kNone && at < read.rest.size() && shape->rest + at < call.arguments.size(); ++at)
    read.rest.at(at) = call.arguments.at(shape->rest + at);

  const bool may_be_empty = read.op != Op::open && read.op != Op::rename && (read.flags & AT_EMPTY_PATH) != 0;
  read.name = read_name(call, shape->name, may_be_empty && read.op != Op::make_link, read.op == Op::set_times,
                        thread);
  if (read.op == Op::make_symlink) {
    const Result<std::string> text = thread.read_path(call.arguments[0]);
    read.source = {.path = text.value_or(""), .error = text ? 0 : text.error().code};
  } else {
    read.source = read_name(call, shape->source, may_be_empty, false, thread);
  }
  if (read.op == Op::bind || read.op == Op::connect) read_address(call, thread, read);
  return read;
}

}  // namespace bulkhead::sandbox
