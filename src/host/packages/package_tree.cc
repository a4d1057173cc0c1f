#include "host/packages/package_tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/base/tree_walk.h"

namespace bulkhead::packages {
namespace {

constexpr size_t kDeepestFolder = 128;

// Visits each entry that is not excluded, a folder before what it holds.
Result<> visit_tree(const std::string& tree, const Exclusion& excluded,
                    const std::function<Result<>(const TreeEntry&, const struct stat&)>& visit) {
  return walk_tree(tree, UnreadableFolders::fail, [&](const TreeEntry& entry) -> Result<bool> {
    if (excluded && excluded(entry.path)) return false;
    struct stat status{};
    if (::fstatat(entry.folder, entry.name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      return fail_errno("read {}", visible(entry.path));
    TRY(visit(entry, status));
    if (!S_ISDIR(status.st_mode)) return false;
    if (entry.depth >= kDeepestFolder) return fail("{} is nested too deeply", visible(entry.path + '/', 200));
    return true;
  });
}

void add_name(Sha256& digest, const std::string& path) { digest.update({path.c_str(), path.size() + 1}); }

Result<std::string> hash_entry(const TreeEntry& entry, mode_t mode) {
  if (S_ISLNK(mode)) {
    std::array<char, PATH_MAX> text{};
    const ssize_t size = ::readlinkat(entry.folder, entry.name.c_str(), text.data(), text.size());
    if (size < 0) return fail_errno("read {}", visible(entry.path));
    return "l" + sha256({text.data(), static_cast<size_t>(size)});
  }
  if (!S_ISREG(mode)) return fail("{} is neither a file nor a symlink", visible(entry.path));
  const Fd file(::openat(entry.folder, entry.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return fail_errno("read {}", visible(entry.path));
  return "f" + TRY(sha256_of_file(file.get(), entry.path));
}

// The kernel stamps files from a clock that ticks every few milliseconds; some file systems keep seconds.
std::chrono::milliseconds time_to_settle(const timespec& newest) {
  const int64_t tick = newest.tv_nsec == 0 ? 2000 : 20;
  const int64_t age = unix_milliseconds() - ((newest.tv_sec * 1000) + (newest.tv_nsec / 1'000'000));
  return std::chrono::milliseconds(std::clamp<int64_t>(tick - age, 0, tick));
}

}  // namespace

Result<Fingerprint> take_fingerprint(const std::string& tree) {
  Sha256 digest;
  Fingerprint fingerprint;
  timespec newest{};
  const auto visit = [&](const TreeEntry& entry, const struct stat& status) -> Result<> {
    const timespec& changed = status.st_ctim;
    const std::array<int64_t, 5> facts{static_cast<int64_t>(status.st_ino), status.st_mode, status.st_size,
                                       changed.tv_sec, changed.tv_nsec};
    add_name(digest, entry.path);
    digest.update({reinterpret_cast<const char*>(facts.data()), sizeof facts});
    if (std::pair(changed.tv_sec, changed.tv_nsec) >= std::pair(newest.tv_sec, newest.tv_nsec)) {
      newest = changed;
      fingerprint.newest_file = entry.path;
    }
    return {};
  };
  TRY(visit_tree(tree, {}, visit));
  fingerprint.digest = to_hex(digest.finish());
  fingerprint.settles_in = time_to_settle(newest);
  return fingerprint;
}

Result<std::string> digest_contents(const std::string& tree, const Exclusion& excluded) {
  Sha256 digest;
  const auto visit = [&](const TreeEntry& entry, const struct stat& status) -> Result<> {
    if (S_ISDIR(status.st_mode)) return {};
    const std::string hash = TRY(hash_entry(entry, status.st_mode));
    add_name(digest, entry.path);
    digest.update(hash);
    return {};
  };
  TRY(visit_tree(tree, excluded, visit));
  return "sha256:" + to_hex(digest.finish());
}

Result<Fd> open_beneath(const std::string& folder, const std::string& path) {
  const Fd base = TRY(open_file(folder, O_PATH | O_DIRECTORY));
  const open_how how{.flags = O_RDONLY | O_NONBLOCK | O_CLOEXEC,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  Fd file(static_cast<int>(::syscall(SYS_openat2, base.get(), path.c_str(), &how, sizeof how)));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return fail_errno("read {} in {}", visible(path), folder);
  if (!S_ISREG(status.st_mode)) return fail("{} in {} is not a file", visible(path), folder);
  return file;
}

Result<std::string> read_beneath(const std::string& folder, const std::string& path, size_t limit) {
  const Fd file = TRY(open_beneath(folder, path));
  std::string bytes(std::min<size_t>(limit, ::lseek(file.get(), 0, SEEK_END)), '\0');
  const ssize_t size = ::pread(file.get(), bytes.data(), bytes.size(), 0);
  if (size < 0) return fail_errno("read {} in {}", visible(path), folder);
  bytes.resize(size);
  return bytes;
}

}  // namespace bulkhead::packages
