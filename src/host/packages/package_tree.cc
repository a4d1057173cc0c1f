#include "host/packages/package_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

namespace bulkhead::packages {
namespace {

constexpr size_t kDeepestFolder = 128;

struct TreeEntry {
  int folder;
  const std::string& name;
  const std::string& path;
  const struct stat& status;
};

class Walk {
 public:
  Walk(const Exclusion& excluded, std::function<Result<>(const TreeEntry&)> visit)
      : excluded_(excluded), visit_(std::move(visit)) {}

  // In sorted order, each folder before what it holds.
  Result<> folder(int parent, const std::string& name, const std::string& prefix, size_t depth) {
    const Fd fd(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!fd) return fail_errno("open {}", visible(prefix.empty() ? name : prefix));
    if (depth > kDeepestFolder) return fail("{} is nested too deeply", visible(prefix, 200));
    const Strings children = TRY(names_in(fd.get()));
    for (const auto& child : children) {
      const std::string path = prefix + child;
      if (excluded_ && excluded_(path)) continue;
      struct stat status{};
      if (::fstatat(fd.get(), child.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno("read {}", visible(path));
      TRY(visit_({fd.get(), child, path, status}));
      if (S_ISDIR(status.st_mode)) TRY(folder(fd.get(), child, path + '/', depth + 1));
    }
    return {};
  }

 private:
  Result<Strings> names_in(int fd) {
    Strings names;
    for (ssize_t size = 0; (size = ::getdents64(fd, buffer_.data(), buffer_.size())) != 0;) {
      if (size < 0) return fail_errno("list a package's folder");
      for (const char* at = buffer_.data(); at < buffer_.data() + size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(at);
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") names.emplace_back(name);
        at += entry->d_reclen;
      }
    }
    std::ranges::sort(names);
    return names;
  }

  const Exclusion& excluded_;
  std::function<Result<>(const TreeEntry&)> visit_;
  alignas(dirent64) std::array<char, 32768> buffer_{};
};

void add_name(Sha256& digest, const std::string& path) { digest.update({path.c_str(), path.size() + 1}); }

Result<std::string> hash_entry(const TreeEntry& entry, std::string& buffer) {
  if (S_ISLNK(entry.status.st_mode)) {
    const ssize_t size = ::readlinkat(entry.folder, entry.name.c_str(), buffer.data(), buffer.size());
    if (size < 0) return fail_errno("read {}", visible(entry.path));
    return "l" + sha256({buffer.data(), static_cast<size_t>(size)});
  }
  if (!S_ISREG(entry.status.st_mode)) return fail("{} is neither a file nor a symlink", visible(entry.path));
  const Fd file(::openat(entry.folder, entry.name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  Sha256 digest;
  for (ssize_t size = 0; !file || (size = ::read(file.get(), buffer.data(), buffer.size())) != 0;) {
    if (!file || size < 0) return fail_errno("read {}", visible(entry.path));
    digest.update({buffer.data(), static_cast<size_t>(size)});
  }
  return "f" + digest.finish();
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
  const auto visit = [&](const TreeEntry& entry) -> Result<> {
    const struct stat& status = entry.status;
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
  const Exclusion nothing;
  TRY(Walk(nothing, visit).folder(AT_FDCWD, tree, "", 0));
  fingerprint.digest = to_hex(digest.finish());
  fingerprint.settles_in = time_to_settle(newest);
  return fingerprint;
}

Result<std::string> digest_contents(const std::string& tree, const Exclusion& excluded) {
  Sha256 digest;
  std::string buffer(size_t{1} << 16, '\0');
  const auto visit = [&](const TreeEntry& entry) -> Result<> {
    if (S_ISDIR(entry.status.st_mode)) return {};
    const std::string hash = TRY(hash_entry(entry, buffer));
    add_name(digest, entry.path);
    digest.update(hash);
    return {};
  };
  TRY(Walk(excluded, visit).folder(AT_FDCWD, tree, "", 0));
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
