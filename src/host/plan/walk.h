#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

namespace bulkhead::plan {

struct WalkEntry {
  const std::string& path;
  unsigned char type;  // DT_DIR, DT_SOCK and so on.
  ino_t inode = 0;
  bool unreadable = false;  // A folder that was visited, and then could not be listed or entered.
};

// A launch must not wait for a whole disk to be read.
inline constexpr size_t kMostFolders = 2000;
inline constexpr size_t kMostWritableFolders = 10000;

// For the user, where a grant has more. A server could have made them, to get past the walk.
std::string describe_folder_limit(const std::string& root, size_t most_folders);

// Installed dependencies and caches are never entered.
bool is_entered(std::string_view folder);

// Visits what is below `root`, shallowest first, following no symlink and entering at most `most_folders`.
// `visit` says whether to enter a folder.
// Returns false if a folder was left out for that limit.
bool walk(const std::string& root, size_t most_folders, const std::function<bool(const WalkEntry&)>& visit);

}  // namespace bulkhead::plan
