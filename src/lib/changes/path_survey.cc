#include "lib/changes/path_survey.h"

#include <dirent.h>

#include "lib/base/paths.h"

namespace bulkhead::changes {
namespace {

constexpr size_t kMostListedEntries = 1'000'000;

}  // namespace

std::optional<State> look_at(const Recorder::Open& open, const std::string& path) {
  const Fd handle = open(path, O_PATH);
  if (handle) return state_at(handle.get(), "");
  // ELOOP is a symlink in the place of one of its folders.
  return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? std::optional(State()) : std::nullopt;
}

std::optional<std::vector<FolderEntry>> list_entries(int folder) {
  std::vector<FolderEntry> entries;
  alignas(dirent64) char bytes[32768];
  for (;;) {
    const ssize_t size = ::getdents64(folder, bytes, sizeof bytes);
    if (size < 0 || entries.size() > kMostListedEntries) return std::nullopt;
    if (size == 0) return entries;
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(bytes + at);
      const std::string_view name = static_cast<const char*>(entry->d_name);
      if (name != "." && name != "..")
        entries.push_back(
            {std::string(name), entry->d_ino, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN});
      at += entry->d_reclen;
    }
  }
}

Strings find_inodes(const Recorder::Open& open, const Allowance& reach, const std::set<uint64_t>& inodes) {
  Strings found;
  Strings folders = reach.roots;
  for (size_t seen = 0, next = 0; next < folders.size() && seen < kMostListedEntries; ++next) {
    const std::string path = std::move(folders[next]);
    const Fd folder = open(path, O_RDONLY | O_DIRECTORY);
    if (!folder) continue;
    for (const FolderEntry& entry : list_entries(folder.get()).value_or(std::vector<FolderEntry>())) {
      ++seen;
      if (inodes.contains(entry.inode)) found.push_back(join_path(path, entry.name));
      if (entry.may_be_folder && !is_skipped_name(reach.skipped, entry.name))
        folders.push_back(join_path(path, entry.name));
    }
  }
  return found;
}

std::optional<State> PathSurvey::look(const std::string& path) {
  path_ = &path;
  content_.reset();
  const size_t slash = path.rfind('/');
  if (folder_path_ != std::string_view(path).substr(0, slash)) {
    folder_path_ = path.substr(0, slash);
    folder_ = open_(folder_path_, O_PATH | O_DIRECTORY);
    is_gone_ = !folder_ && errno == ENOTDIR;
  }
  if (is_gone_) return State();
  // The folder of a single granted file may be out of reach, and a closed one may yield only to `open_`.
  auto state = folder_ ? state_at(folder_.get(), path.c_str() + slash + 1) : std::nullopt;
  return state ? std::move(state) : look_at(open_, path);
}

int PathSurvey::content() {
  if (content_) return content_->get();
  const char* name = path_->c_str() + folder_path_.size() + 1;
  content_ = Fd(::openat(folder_.get(), name, kReadFlags | O_NOFOLLOW | O_CLOEXEC));
  if (!*content_) content_ = open_(*path_, kReadFlags);
  return content_->get();
}

}  // namespace bulkhead::changes
