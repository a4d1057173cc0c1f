#include "host/plan/watcher.h"

#include <dirent.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "host/plan/resolved_path.h"
#include "host/plan/walk.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::plan {
namespace {

constexpr uint32_t kAppears = IN_CREATE | IN_MOVED_TO;
// All the user's programs share one limit on inotify watches.
constexpr size_t kMostWatches = 80;

std::set<std::string> find_hidden_in_read_grants(const Protection& protection) {
  std::set<std::string> hidden;
  for (const std::string& root : protection.read_roots) {
    walk(root, kMostFolders, [&](const WalkEntry& found) {
      const auto standing = own_standing(protection, found.path);
      if (standing && standing->level == Standing::Level::hidden && found.type == DT_REG)
        hidden.insert(found.path);
      return !standing;
    });
  }
  return hidden;
}

}  // namespace

Result<Watcher> Watcher::start(Protection protection) {
  Watcher watcher(std::move(protection));
  if (watcher.protection_.brokered) return watcher;
  Strings trees = watcher.protection_.roots;
  std::erase_if(trees, [](const std::string& root) { return !is_folder(root) || follow(root).path != root; });
  watcher.hidden_ = find_hidden_in_read_grants(watcher.protection_);
  if (trees.empty() && watcher.hidden_.empty()) return watcher;

  watcher.inotify_ = Fd(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
  if (!watcher.inotify_)
    return fail_errno("watch protected files (raise the sysctl fs.inotify.max_user_instances)");
  for (const std::string& path : watcher.hidden_) watcher.watch(parent_path(path));
  for (const std::string& root : trees) watcher.watch_tree(root, false);
  return watcher;
}

void Watcher::warn_once(const std::string& subject, const std::string& reason) {
  if (changes_[reason]++ == 0)
    events_.push_back({EventKind::file, Verdict::warn, subject, RuleId::protect, reason});
}

void Watcher::watch(const std::string& folder) {
  const int id =
      folders_.size() < kMostWatches
          ? ::inotify_add_watch(fd(), folder.c_str(), kAppears | IN_CLOSE_WRITE | IN_ONLYDIR | IN_DONT_FOLLOW)
          : -1;
  if (id >= 0) {
    folders_[id] = folder;
  } else if (folders_.size() >= kMostWatches || errno == ENOSPC) {
    warn_once(folder, "there are too many folders to watch, so a new protected file in one may go unnoticed");
  } else if (errno == EACCES) {
    warn_of_unlistable(folder);
  }
}

void Watcher::warn_of_unlistable(const std::string& folder) {
  struct stat status{};
  if (::lstat(folder.c_str(), &status) != 0 || status.st_uid == ::geteuid()) {
    warn_once(folder, "a folder is closed to watching, so a new protected file in it may go unnoticed");
  }
}

// Each folder is watched before it is listed, so nothing made meanwhile is missed.
void Watcher::watch_tree(const std::string& folder, bool is_new) {
  watch(folder);
  walk(folder, kMostWatches, [&](const WalkEntry& found) {
    if (found.unreadable) warn_of_unlistable(found.path);
    if (found.unreadable || (!is_new && found.type != DT_DIR)) return false;
    const bool enter =
        is_new ? notice(found.path, true)
               : !protection_.mounted || standing_of(protection_, found.path).level == Standing::Level::free;
    if (!enter || found.type != DT_DIR || !is_entered(found.path)) return false;
    watch(found.path);
    return folders_.size() < kMostWatches;
  });
}

// Returns whether a folder there is worth watching.
bool Watcher::notice(const std::string& path, bool is_new) {
  const Standing standing = standing_of(protection_, path);
  if (standing.level == Standing::Level::free) return true;
  if (standing.pattern == ".git" && file_name(path) != ".git") return false;  // Git's everyday work.
  if (standing.pattern == ".env" && is_folder(path)) return true;             // A virtualenv.
  if (is_new) exposed_.insert(path);
  // A file that is still mounted read-only cannot have been changed by the server.
  if (protection_.mounted && !exposed_.contains(path)) return false;

  // Each path is reported less and less often.
  const bool is_queued = std::ranges::count(events_, path, &Event::subject) > 0;
  if (is_queued || !std::has_single_bit(++changes_[path])) return true;
  Event event = describe_standing(protection_, path, standing);
  event.verdict = Verdict::warn;
  event.reason = fmt::format(
      "the protected file {} was {} while {} could write it. If that was not you, check it before anything "
      "uses it",
      visible(abbreviate_home(path, protection_.home)), is_new ? "created or replaced" : "changed",
      visible(protection_.server));
  events_.push_back(std::move(event));
  return true;
}

void Watcher::handle(const std::string& path, uint32_t change) {
  const bool is_new = (change & kAppears) != 0;
  if (std::ranges::any_of(protection_.roots,
                          [&](const std::string& root) { return is_within(path, root); })) {
    if (notice(path, is_new) && is_new && (change & IN_ISDIR) != 0 && is_entered(path))
      watch_tree(path, true);
  } else if (is_new && hidden_.contains(path)) {
    warn_once(path,
              fmt::format("the hidden file {} was replaced, so {} can read it until it is restarted",
                          visible(abbreviate_home(path, protection_.home)), visible(protection_.server)));
  }
}

std::vector<Event> Watcher::take_events() {
  std::array<char, 16384> buffer{};
  for (ssize_t size = 0; inotify_ && (size = ::read(fd(), buffer.data(), buffer.size())) > 0;) {
    inotify_event change{};
    for (ssize_t at = 0; at < size; at += sizeof change + change.len) {
      std::memcpy(&change, &buffer[at], sizeof change);
      if ((change.mask & IN_Q_OVERFLOW) != 0)
        warn_once(protection_.roots[0],
                  "files changed too fast to follow, so a new protected file may have gone unnoticed");
      if ((change.mask & IN_IGNORED) != 0) folders_.erase(change.wd);
      const auto folder = folders_.find(change.wd);
      if (folder != folders_.end() && change.len > 0)
        handle(join_path(folder->second, &buffer[at + sizeof change]), change.mask);
    }
  }
  return std::exchange(events_, {});
}

}  // namespace bulkhead::plan
