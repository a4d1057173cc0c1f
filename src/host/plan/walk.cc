#include "host/plan/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <memory>

#include "lib/base/text.h"

namespace bulkhead::plan {
namespace {

constexpr std::string_view kNeverEntered[] = {"/node_modules", "/site-packages", "/__pycache__", "/.cache",
                                              "/.git/objects"};

unsigned char type_of(DIR* folder, const dirent& entry) {
  struct stat status{};
  if (entry.d_type != DT_UNKNOWN ||
      ::fstatat(::dirfd(folder), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
    return entry.d_type;
  return static_cast<unsigned char>(IFTODT(status.st_mode));
}

struct CloseFolder {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

}  // namespace

bool is_entered(std::string_view folder) {
  return std::ranges::none_of(kNeverEntered, [&](std::string_view end) { return folder.ends_with(end); });
}

std::string describe_folder_limit(const std::string& root, size_t most_folders) {
  return fmt::format(
      "{} has more than {} folders, and protected and hidden files in the deepest are not guarded. Grant "
      "less, or name "
      "them by "
      "their paths in `hide` and `protect`",
      visible(root), most_folders);
}

bool walk(const std::string& root, size_t most_folders, const std::function<bool(const WalkEntry&)>& visit) {
  bool is_whole = true;
  std::deque<std::string> waiting = {root};
  for (size_t queued = 1; !waiting.empty(); waiting.pop_front()) {
    const std::string& folder = waiting.front();
    const std::unique_ptr<DIR, CloseFolder> listing(::opendir(folder.c_str()));
    if (!listing || ::access(folder.c_str(), X_OK) != 0) {
      if (errno == EACCES) visit({folder, DT_DIR, 0, true});
      continue;
    }
    std::string path = folder == "/" ? folder : folder + "/";
    const size_t prefix = path.size();
    while (const dirent* entry = ::readdir(listing.get())) {
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      path.replace(prefix, std::string::npos, name);
      const unsigned char type = type_of(listing.get(), *entry);
      if (!visit({path, type, entry->d_ino}) || type != DT_DIR || !is_entered(path)) continue;
      is_whole = queued++ < most_folders;
      if (is_whole) waiting.push_back(path);
    }
  }
  return is_whole;
}

}  // namespace bulkhead::plan
