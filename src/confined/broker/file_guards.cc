#include "confined/broker/file_guards.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include <algorithm>
#include <ctime>
#include <deque>
#include <iterator>

#include "confined/broker/capability_scope.h"
#include "confined/broker/path_resolver.h"
#include "confined/manifests/manifest_formats.h"
#include "lib/base/paths.h"

namespace bulkhead::broker {
namespace {

constexpr size_t kMostTopFolders = 2000;
constexpr size_t kMostTopEntries = 50000;
constexpr size_t kMostSurveysKept = 20000;
constexpr size_t kLargestGitFile = 1 << 20;
// The user may add a link at any time. A folder is looked at again after this many times as long as the last
// look took, which is a few milliseconds for most.
constexpr int kSurveyHoldsFor = 40;
constexpr auto kShortestHold = std::chrono::milliseconds(2);

// Windows' own, and those through which another system's folders are shared.
constexpr std::array<uint32_t, 8> kMayIgnoreCase = {MSDOS_SUPER_MAGIC, EXFAT_SUPER_MAGIC, V9FS_MAGIC,
                                                    CIFS_SUPER_MAGIC,  SMB2_SUPER_MAGIC,  FUSE_SUPER_MAGIC,
                                                    0x5346544e,        0x7366746e};

Clock::time_point end_of_hold(Clock::time_point start) {
  const Clock::time_point now = Clock::now();
  return now + std::max<Clock::duration>(kShortestHold, (now - start) * kSurveyHoldsFor);
}

// With the two letters outside ASCII that fold into it: the long s and the Kelvin sign.
std::string fold_case(std::string_view path) {
  return replace_all(replace_all(ascii_lower(path), "\u017f", "s"), "\u212a", "k");
}

bool is_surveyed(std::string_view name) { return !plan::is_package_folder(name) && name != ".git"; }

}  // namespace

bool FileGuards::ignores_case(const std::string& root) {
  const Result<Fd> folder = view_.open(root, O_RDONLY | O_DIRECTORY);
  if (!folder) return false;
  struct statfs system{};
  int attributes = 0;
  ::fstatfs(folder->get(), &system);
  ::ioctl(folder->get(), FS_IOC_GETFLAGS, &attributes);
  return (attributes & FS_CASEFOLD_FL) != 0 ||
         std::ranges::count(kMayIgnoreCase, static_cast<uint32_t>(system.f_type)) > 0;
}

bool FileGuards::look_around(const std::string& path, const Strings& links) {
  const size_t known = rules_.fixed.size() + roots_ignoring_case_.size();
  for (const std::string& link : links) {
    if (!root_of(rules_, link).empty()) examine(link, S_IFLNK);
  }
  survey_above(path);
  return rules_.fixed.size() + roots_ignoring_case_.size() != known;
}

void FileGuards::survey_above(const std::string& path) {
  const std::string_view root = root_of(rules_, path);
  if (root.empty() || root == path) return;
  const std::string_view folder = std::string_view(path).substr(0, path.rfind('/'));
  const Clock::time_point now = Clock::now();
  if (folder == last_folder_ && now < last_folder_until_) return;

  if (!roots_ignoring_case_.contains(root)) {
    roots_ignoring_case_.emplace(root, ignores_case(std::string(root)));
    if (is_granted(root) && !std::exchange(has_surveyed_tops_, true)) survey_tops();
  }
  last_folder_ = folder;
  last_folder_until_ = Clock::time_point::max();
  for (size_t end = root.size(); end != std::string::npos; end = path.find('/', end + 1)) {
    const std::string above = path.substr(0, end);
    if (end > root.size() && !is_surveyed(file_name(above))) break;
    last_folder_until_ = std::min(last_folder_until_, keep_surveyed(above, now));
  }
}

// Returns how long that holds.
Clock::time_point FileGuards::keep_surveyed(const std::string& folder, Clock::time_point now) {
  const auto known = surveys_.find(folder);
  if (known != surveys_.end() && now < known->second.holds_until) return known->second.holds_until;
  const Clock::time_point start = Clock::now();
  const Result<struct stat> status = known != surveys_.end() ? view_.status_of(folder) : fail_with(ENOENT);
  if (status && known->second.changed == std::pair(status->st_ctim.tv_sec, status->st_ctim.tv_nsec)) {
    if (known->second.has_repository) examine(join_path(folder, ".git"), S_IFDIR);
    return known->second.holds_until = end_of_hold(start);
  }
  survey(folder);
  const auto made = surveys_.find(folder);
  return made != surveys_.end() ? made->second.holds_until : now;
}

// And not only implied. The folders of a runtime are many.
bool FileGuards::is_granted(std::string_view root) const {
  const auto holds_it = [&](const std::string& granted) { return is_within(root, granted); };
  return std::ranges::any_of(rules_.protection.roots, holds_it) ||
         std::ranges::any_of(rules_.protection.read_roots, holds_it);
}

// Of all grants together, since a link may lead from one into another.
void FileGuards::survey_tops() {
  std::deque<std::string> waiting;
  std::ranges::copy_if(rules_.roots, std::back_inserter(waiting),
                       [&](const std::string& root) { return is_granted(root); });
  for (size_t folders = 1, entries = 0; !waiting.empty() && entries < kMostTopEntries; waiting.pop_front()) {
    for (const FolderEntry& entry : survey(waiting.front())) {
      ++entries;
      if (entry.type == S_IFDIR && is_surveyed(entry.name) && folders++ < kMostTopFolders)
        waiting.push_back(join_path(waiting.front(), entry.name));
    }
  }
}

std::vector<FolderEntry> FileGuards::survey(const std::string& folder) {
  const Clock::time_point start = Clock::now();
  Result<Fd> opened = open_even_if_closed([&] { return view_.open(folder, O_RDONLY | O_DIRECTORY); });
  if (!opened) return {};
  Survey made;
  // A change within the same tick of the file system's clock would leave the time as it is.
  if (struct stat status{};
      ::fstat(opened->get(), &status) == 0 && status.st_ctim.tv_sec + 2 < ::time(nullptr))
    made.changed = {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  std::vector<FolderEntry> entries = list_entries(*std::move(opened));
  std::string path = folder + "/";
  for (const FolderEntry& entry : entries) {
    examine(path.replace(folder.size() + 1, std::string::npos, entry.name), entry.type);
    made.has_repository = made.has_repository || entry.name == ".git";
  }
  if (surveys_.size() >= kMostSurveysKept) surveys_.clear();
  made.holds_until = end_of_hold(start);
  surveys_.insert_or_assign(folder, made);
  return entries;
}

void FileGuards::examine(const std::string& path, mode_t type) {
  if (type == S_IFLNK) {
    for (const plan::WayThrough& way : plan::ways_through(rules_.protection, path))
      guard_target(join_path(path, way.rest), way.standing.level);
  }
  const bool is_named = plan::own_standing(rules_.protection, path).has_value();
  if (!is_named && type != S_IFLNK) return;
  if (file_name(path) == ".git" && !rules_.protection.roots.empty()) examine_repository(path);
  const Judgement judgement = judge(rules_, path, type == S_IFDIR);
  if (judgement.is_free() || judgement.is_packaged) return;
  if (type == S_IFREG) note_other_names(path, judgement.level);
  // What a link inside a protected folder leads to is trusted as that folder is.
  if (type != S_IFLNK || (!is_named && (judgement.level == Level::hidden || judgement.pattern.empty())))
    return;
  const auto target = resolve(path, LastLink::follow, nullptr);
  const auto status = target ? view_.status_of(target->path) : fail_with(ENOENT);
  const bool is_virtualenv = status && S_ISDIR(status->st_mode) && judge(rules_, path, true).is_free();
  if (!is_virtualenv && !(target && is_within(path, target->path))) guard_target(path, judgement.level);
}

void FileGuards::note_other_names(const std::string& path, Level level) {
  const Result<struct stat> status = view_.status_of(path);
  if (!status || !S_ISREG(status->st_mode) || status->st_nlink < 2) return;
  const HardLinked file{status->st_dev, status->st_ino, level};
  if (std::ranges::count(rules_.linked, file) == 0) rules_.linked.push_back(file);
}

// What git would run or read besides .git: a separate folder, linked hooks, core.hooksPath and included
// files.
void FileGuards::examine_repository(const std::string& git) {
  const std::string project = parent_path(git);
  std::string repository = git;
  for (const std::string& text :
       manifests::parse_git_link(view_.read(git, kLargestGitFile).value_or("")).items) {
    const std::string own = fold_path(join_path(project, text));
    const std::string common = parent_path(parent_path(own));
    // A worktree's index is there, and what must not change has guards of its own.
    const bool is_worktree = file_name(parent_path(own)) == "worktrees" &&
                             !judge(rules_, join_path(common, "config"), false).is_free();
    repository = is_worktree ? common : own;
    if (!is_worktree) guard_target(join_path(project, text), Level::read_only);
  }
  const std::string hooks = join_path(repository, "hooks");
  for (const std::string& path : {hooks, join_path(repository, "config")}) {
    if (const auto status = view_.status_of(path); status && S_ISLNK(status->st_mode))
      guard_target(path, Level::read_only);
  }
  if (Result<Fd> folder = open_even_if_closed([&] { return view_.open(hooks, O_RDONLY | O_DIRECTORY); })) {
    for (const FolderEntry& entry : list_entries(*std::move(folder))) {
      if (entry.type == S_IFLNK) guard_target(join_path(hooks, entry.name), Level::read_only);
    }
  }
  const manifests::GitConfig config =
      manifests::parse_git_config(view_.read(join_path(repository, "config"), kLargestGitFile).value_or(""));
  const std::string& home = rules_.protection.home;
  for (const std::string& folder : config.hook_folders.items)
    guard_target(join_path(project, expand_home(folder, home)), Level::read_only);
  for (const std::string& file : config.included_files.items)
    guard_target(join_path(repository, expand_home(file, home)), Level::read_only);
}

void FileGuards::guard_target(const std::string& path, Level level) {
  const CapabilityScope scope(sandbox::kSearching);
  const Result<Resolved> target = resolve(path, LastLink::follow, nullptr);
  if (!target || target->nameless) return;
  for (const std::string& link : target->links) add_guard(link, Level::read_only);
  add_guard(target->path, level);
}

void FileGuards::add_guard(const std::string& path, Level level) {
  const std::string_view root = root_of(rules_, path);
  const std::optional<plan::Standing> own = plan::own_standing(rules_.protection, path);
  if (root.empty() || root == path || (own && own->level == Level::free) ||
      judge(rules_, path, false).level >= level)
    return;
  rules_.fixed.push_back({path, level});
  note_other_names(path, level);
  lower_case_.reset();
}

Judgement FileGuards::judge_path(const std::string& path, bool is_folder) {
  Judgement judgement = judge(rules_, path, is_folder);
  const auto root = roots_ignoring_case_.find(root_of(rules_, path));
  if (judgement.level == Level::hidden || root == roots_ignoring_case_.end() || !root->second)
    return judgement;
  if (!lower_case_) lower_case_ = in_lower_case(rules_);
  Judgement in_any_case = judge(*lower_case_, fold_case(path), is_folder);
  return in_any_case.level > judgement.level ? in_any_case : judgement;
}

Judgement FileGuards::judge_arrival(const std::string& path, mode_t type) {
  Judgement judgement = judge_path(path, type == S_IFDIR);
  if (!judgement.is_free() || type == S_IFDIR) return judgement;
  // Such a file tells git where the repository is, and so where its hooks are.
  if (equal_ignoring_case(file_name(path), ".git") && root_of(rules_, path) != path)
    return {Level::read_only};
  // With it, git would take a project whose .git has been spoilt for a bare repository, and obey a config
  // there.
  if (equal_ignoring_case(file_name(path), "HEAD") && view_.status_of(join_path(parent_path(path), ".git")))
    return {Level::read_only};
  if (type != S_IFLNK) return judgement;
  judgement = judge_way_through(rules_, path);
  return judgement.is_free() && lower_case_ ? judge_way_through(*lower_case_, fold_case(path)) : judgement;
}

Judgement FileGuards::judge_other_names(const struct stat& file) const {
  Judgement judgement;
  for (const HardLinked& linked : rules_.linked) {
    if (linked.inode == file.st_ino && linked.device == file.st_dev && file.st_nlink > 1)
      judgement.level = std::max(judgement.level, linked.level);
  }
  return judgement;
}

}  // namespace bulkhead::broker
