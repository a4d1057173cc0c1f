#include "confined/broker/file_saves.h"

#include <fcntl.h>

#include <algorithm>

#include "confined/broker/held_writes.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {

FileSaves::FileSaves(const std::vector<sandbox::PlacedMount>& mounts, SandboxView& view, Reporter& reporter)
    : view_(view), reporter_(reporter) {
  for (const sandbox::PlacedMount& mount : mounts) {
    if (mount.kind == sandbox::Mount::Kind::write && !mount.is_folder) granted_.push_back(mount.target);
  }
}

bool FileSaves::is_temporary(const std::string& path) const {
  const std::string_view name = file_name(path);
  const auto is_for = [&](const std::string& granted) {
    // Not NAME-wal and NAME-journal, which SQLite must share with the file's other users.
    const bool is_named_after =
        name.contains(file_name(granted)) && !name.starts_with(std::string(file_name(granted)) + "-");
    return parent_path(granted) == parent_path(path) &&
           (is_named_after || name.contains("tmp") || glob_matches("sed??????", name));
  };
  return std::ranges::any_of(granted_, is_for) && !view_.is_in_write_grant(path);
}

Result<Answer> FileSaves::open(const std::string& path, int flags, mode_t mode) {
  constexpr size_t kMostFiles = 16;
  if (find(path) >= 0 && (flags & O_EXCL) != 0) return fail_with(EEXIST);
  if (find(path) < 0 && files_.size() >= kMostFiles) return fail_with(EROFS);
  if (find(path) < 0) files_.emplace(path, TRY(make_stand_in("", mode)));
  reporter_.post_news();
  return Answer{.file = TRY(SandboxView::reopen(find(path), flags & ~(O_CREAT | O_EXCL)))};
}

int FileSaves::find(const std::string& path) const {
  const auto found = files_.find(path);
  return found == files_.end() ? -1 : found->second.get();
}

void FileSaves::report_left_over() {
  for (const auto& [path, file] : std::exchange(files_, {})) reporter_.add({FileRefusal::Act::change, path});
}

}  // namespace bulkhead::broker
