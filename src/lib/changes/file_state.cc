#include "lib/changes/file_state.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <csignal>

#include "lib/base/fd.h"

namespace bulkhead::changes {
namespace {

constexpr uint64_t kCopyChunk = uint64_t{256} << 10;

uint64_t nanoseconds_of(const statx_timestamp& time) {
  return (static_cast<uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec;
}

State::Kind kind_of_mode(mode_t mode) {
  using enum State::Kind;
  if (S_ISREG(mode)) return file;
  if (S_ISDIR(mode)) return folder;
  if (S_ISLNK(mode)) return symlink;
  return S_ISFIFO(mode) ? fifo : other;
}

// `start` and `end` count from the start of `from`.
Result<> copy_stretch(Bytes from, uint64_t start, uint64_t end, int to) {
  while (start < end) {
    auto source = static_cast<off_t>(from.offset + start);
    auto target = static_cast<off_t>(start);
    const ssize_t count = ::copy_file_range(from.fd, &source, to, &target, end - start, 0);
    if (count <= 0) break;  // Not between these two file systems. A real failure shows again below.
    start += count;
  }
  for (std::string chunk; start < end; start += chunk.size()) {
    chunk.resize(std::min(kCopyChunk, end - start));
    if (!read_at(from.fd, from.offset + start, chunk)) return fail_errno("read");
    if (chunk.empty()) return system_failure(ENODATA, "read a file that has become shorter");
    TRY(write_at(to, chunk, start, "a copy"));
  }
  return {};
}

}  // namespace

bool has_same_form(const State& one, const State& other) {
  return one.kind == other.kind && one.mode == other.mode && one.target == other.target;
}

std::optional<State> state_at(int folder, const char* name) {
  struct statx status{};
  if (::statx(folder, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) !=
      0)
    return errno == ENOENT || errno == ENOTDIR ? std::optional(State()) : std::nullopt;
  State state{
      .kind = kind_of_mode(status.stx_mode),
      .mode = status.stx_mode & 07777U,
      .links = status.stx_nlink,
      .stamp = {.file = {.device = (uint64_t{status.stx_dev_major} << 32) | status.stx_dev_minor,
                         .inode = status.stx_ino,
                         .born = (status.stx_mask & STATX_BTIME) != 0 ? nanoseconds_of(status.stx_btime) : 0},
                .size = status.stx_size,
                .modified = nanoseconds_of(status.stx_mtime),
                .changed = nanoseconds_of(status.stx_ctime)}};
  if (state.is(State::Kind::symlink)) {
    char target[PATH_MAX];
    const ssize_t size = ::readlinkat(folder, name, target, sizeof target - 1);
    if (size <= 0) return std::nullopt;
    state.target.assign(target, size);
  }
  return state;
}

uint64_t unix_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

bool read_at(int fd, uint64_t offset, std::string& into) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count =
        ::pread(fd, into.data() + done, into.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return false;
    if (count == 0) break;
    done += count;
  }
  into.resize(done);
  return true;
}

bool are_equal(Bytes one, Bytes other) {
  if (one.size != other.size) return false;
  std::string left;
  std::string right;
  for (uint64_t done = 0; done < one.size; done += left.size()) {
    const size_t size = std::min(kCopyChunk, one.size - done);
    left.resize(size);
    right.resize(size);
    if (!read_at(one.fd, one.offset + done, left) || !read_at(other.fd, other.offset + done, right))
      return false;
    if (left.size() != size || left != right) return false;
  }
  return true;
}

Result<> copy_bytes(Bytes from, int to) {
  if (from.size == 0) return {};
  const bool is_whole = from.offset == 0 && ::lseek(from.fd, 0, SEEK_END) == static_cast<off_t>(from.size);
  if (!is_whole) return copy_stretch(from, 0, from.size, to);
  if (::ioctl(to, FICLONE, from.fd) == 0) return {};
  for (uint64_t done = 0; done < from.size;) {
    const off_t data = ::lseek(from.fd, static_cast<off_t>(done), SEEK_DATA);
    if (data < 0 && errno == ENXIO) break;
    const off_t hole = data < 0 ? -1 : ::lseek(from.fd, data, SEEK_HOLE);
    const uint64_t start = data < 0 ? done : data;
    done = hole <= data ? from.size : std::min<uint64_t>(hole, from.size);
    TRY(copy_stretch(from, start, done, to));
  }
  if (::ftruncate(to, static_cast<off_t>(from.size)) != 0) return fail_errno("write a copy");
  return {};
}

std::optional<bool> has_writer(int fd) {
  // A read lease is refused while there is a writer. One who comes in the instant that we hold it sends us a
  // signal, and SIGURG is ignored where SIGIO would kill.
  if (::fcntl(fd, F_SETSIG, SIGURG) != 0) return std::nullopt;
  if (::fcntl(fd, F_SETLEASE, F_RDLCK) == 0) return false;
  struct statfs disk{};
  if (errno != EAGAIN || ::fstatfs(fd, &disk) != 0) return std::nullopt;
  // These refuse a lease whenever their server has not delegated the file.
  const auto type = static_cast<uint32_t>(disk.f_type);
  if (type == NFS_SUPER_MAGIC || type == CIFS_SUPER_MAGIC || type == SMB2_SUPER_MAGIC) return std::nullopt;
  return true;
}

}  // namespace bulkhead::changes
