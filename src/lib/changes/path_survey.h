#pragma once

#include <fcntl.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/changes/change_recorder.h"
#include "lib/changes/file_state.h"

// Looks at recorded trees with no right but a Recorder::Open.
namespace bulkhead::changes {

// Safe even if a pipe or a terminal has taken a file's place.
inline constexpr int kReadFlags = O_RDONLY | O_NONBLOCK | O_NOCTTY;

std::optional<State> look_at(const Recorder::Open& open, const std::string& path);

struct FolderEntry {
  std::string name;
  uint64_t inode = 0;
  bool may_be_folder = false;
};

// Empty if it cannot be read, or has more entries than a recorder can hold.
std::optional<std::vector<FolderEntry>> list_entries(int folder);

// The paths outside skipped folders that have one of these inode numbers. It gives up after a million
// entries.
Strings find_inodes(const Recorder::Open& open, const Allowance& reach, const std::set<uint64_t>& inodes);

// Examines paths in turn, with one open for all that follow each other in a folder.
class PathSurvey {
 public:
  explicit PathSurvey(const Recorder::Open& open) : open_(open) {}

  // `path` must last until the next call.
  std::optional<State> look(const std::string& path);
  // Of the regular file that was looked at last. Negative if it cannot be read.
  int content();

 private:
  const Recorder::Open& open_;
  const std::string* path_ = nullptr;
  std::string folder_path_;
  Fd folder_;
  bool is_gone_ = false;
  std::optional<Fd> content_;
};

}  // namespace bulkhead::changes
