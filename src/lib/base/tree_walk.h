#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "lib/base/result.h"

namespace bulkhead {

struct TreeEntry {
  int folder;               // The open folder that holds it, for fstatat and openat.
  const std::string& name;  // Within that folder.
  const std::string& path;  // Relative to the root.
  unsigned char type;       // DT_REG, DT_DIR, DT_LNK and so on. DT_UNKNOWN only if it cannot be examined.
  size_t depth;             // Zero directly in the root.
};

// What to do with a folder that may not be opened, or has gone.
enum class UnreadableFolders { fail, skip };

// The walk behind every digest of a tree. It visits each folder's entries in sorted order, and follows no
// symlink. `visit` returns whether to enter the entry, which must then be a folder; it must limit the depth.
Result<> walk_tree(const std::string& root, UnreadableFolders unreadable,
                   const std::function<Result<bool>(const TreeEntry&)>& visit);

}  // namespace bulkhead
