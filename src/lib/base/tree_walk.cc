#include "lib/base/tree_walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/text.h"

namespace bulkhead {
namespace {

class TreeWalk {
 public:
  TreeWalk(UnreadableFolders unreadable, const std::function<Result<bool>(const TreeEntry&)>& visit)
      : unreadable_(unreadable), visit_(visit) {}

  Result<> enter(int parent, const std::string& name, const std::string& prefix, size_t depth) {
    const std::string& shown = prefix.empty() ? name : prefix;
    const Fd folder(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    if (!folder && unreadable_ == UnreadableFolders::skip && (errno == EACCES || errno == ENOENT)) return {};
    if (!folder) return fail_errno("open {}", visible(shown));
    const Listing listing = TRY(list(folder.get(), shown));
    for (const auto& [child, type] : listing) {
      const std::string path = prefix + child;
      if (TRY(visit_({folder.get(), child, path, type, depth})))
        TRY(enter(folder.get(), child, path + '/', depth + 1));
    }
    return {};
  }

 private:
  using Listing = std::vector<std::pair<std::string, unsigned char>>;

  // Some file systems do not give types in their listings.
  static unsigned char type_of(int folder, const dirent64& entry) {
    struct stat status{};
    if (entry.d_type != DT_UNKNOWN || ::fstatat(folder, entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      return entry.d_type;
    return static_cast<unsigned char>(IFTODT(status.st_mode));
  }

  Result<Listing> list(int folder, const std::string& shown) {
    Listing listing;
    for (ssize_t size = 0; (size = ::getdents64(folder, buffer_.data(), buffer_.size())) != 0;) {
      if (size < 0 && errno == ENOENT && unreadable_ == UnreadableFolders::skip) break;
      if (size < 0) return fail_errno("list {}", visible(shown));
      for (const char* at = buffer_.data(); at < buffer_.data() + size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(at);
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") listing.emplace_back(name, type_of(folder, *entry));
        at += entry->d_reclen;
      }
    }
    std::ranges::sort(listing);
    return listing;
  }

  UnreadableFolders unreadable_;
  const std::function<Result<bool>(const TreeEntry&)>& visit_;
  alignas(dirent64) std::array<char, 32768> buffer_{};
};

}  // namespace

Result<> walk_tree(const std::string& root, UnreadableFolders unreadable,
                   const std::function<Result<bool>(const TreeEntry&)>& visit) {
  return TreeWalk(unreadable, visit).enter(AT_FDCWD, root, "", 0);
}

}  // namespace bulkhead
