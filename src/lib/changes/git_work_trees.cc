#include "lib/changes/git_work_trees.h"

#include <climits>
#include <utility>

#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/changes/path_survey.h"
#include "lib/git/git_index.h"

namespace bulkhead::changes {
namespace {

constexpr uint64_t kLargestIndex = uint64_t{128} << 20;
constexpr size_t kMostKnownFolders = 20'000;

std::string read_whole(Bytes bytes, uint64_t largest) {
  std::string text(bytes.size <= largest ? bytes.size : 0, '\0');
  return read_at(bytes.fd, bytes.offset, text) ? text : "";
}

}  // namespace

bool is_git_index(std::string_view path) { return path.ends_with("/index") && path.contains("/.git/"); }

std::string staged_digest(Bytes index) {
  return to_hex(git::digest_of_index(read_whole(index, kLargestIndex)));
}

Fd TrackedFolders::open_index(const std::string& work_tree) const {
  std::string folder = join_path(work_tree, ".git");
  const State found = look_at(open_, folder).value_or(State());
  if (found.is(State::Kind::file)) {
    constexpr std::string_view kPointer = "gitdir: ";
    const std::string text = read_whole({open_(folder, kReadFlags).get(), 0, found.stamp.size}, PATH_MAX);
    if (!text.starts_with(kPointer)) return {};
    const std::string line = text.substr(0, text.find_first_of("\r\n"));
    folder = fold_path(join_path(work_tree, line.substr(kPointer.size())));
  }
  const std::string path = join_path(folder, "index");
  return look_at(open_, path).value_or(State()).is(State::Kind::file) ? open_(path, kReadFlags) : Fd();
}

// Returns whether it has an index.
bool TrackedFolders::learn(const std::string& work_tree) {
  const Fd index = open_index(work_tree);
  const auto state = index ? state_at(index.get(), "") : std::nullopt;
  if (!state) return false;
  if (read_.size() >= kMostKnownFolders) read_.clear();
  if (std::exchange(read_[work_tree], state->stamp) == state->stamp) return true;
  std::string last_folder;
  git::each_path_in_index(read_whole({index.get(), 0, state->stamp.size}, kLargestIndex), [&](auto path) {
    const std::string_view folder = path.substr(0, path.rfind('/') + 1);
    if (folder == last_folder || folder.size() >= PATH_MAX) return;
    last_folder = folder;
    for (size_t start = 0, end = 0; (end = folder.find('/', start)) != folder.npos; start = end + 1) {
      if (tracked_.size() < kMostKnownFolders &&
          is_skipped_name(allowance_.skipped, folder.substr(start, end - start)))
        tracked_.insert(join_path(work_tree, folder.substr(0, end)));
    }
  });
  return true;
}

bool TrackedFolders::contains(std::string_view folder) {
  if (tracked_.contains(folder)) return true;
  if (untracked_.contains(folder)) return false;
  for (std::string above = parent_path(folder); above != "/" && !learn(above);) above = parent_path(above);
  if (tracked_.contains(folder)) return true;
  if (untracked_.size() >= kMostKnownFolders) untracked_.clear();
  untracked_.emplace(folder);
  return false;
}

void TrackedFolders::will_remove(const std::string& path) {
  for (const std::string_view end : {"/.git", "/.git/index"}) {
    if (path.ends_with(end) && !allowance_.skipped.empty()) learn(path.substr(0, path.size() - end.size()));
  }
}

}  // namespace bulkhead::changes
