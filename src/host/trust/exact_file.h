#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/base/fd.h"

// Files in a folder that a server can change at any moment. Paths are absolute, and no symlink is followed.
namespace bulkhead::trust {

struct FileVersion {
  std::string content;
  uint32_t mode = 0;
  bool operator==(const FileVersion&) const = default;
};

// As open(2). Sets errno on failure.
Fd open_exactly(const std::string& path, int flags);

// Empty if there is no such file. Anything but a regular file of at most `limit` bytes is an error.
Result<std::optional<FileVersion>> read_exactly(const std::string& path, size_t limit);

// Replaces the file atomically, and makes missing folders. For a moment the new file is called `draft_name`,
// which must be a name that the server cannot open or replace.
Result<> write_exactly(const std::string& path, const FileVersion& version, const std::string& draft_name);

Result<> remove_exactly(const std::string& path);

}  // namespace bulkhead::trust
