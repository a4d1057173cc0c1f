#include "host/trust/code.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostFiles = 100'000;
constexpr size_t kDeepestFolder = 64;

// A write within one tick of the file system's clock would leave the times as they are.
constexpr int64_t kSettlingSeconds = 2;

// Data that a server or its user keeps beside the code changes all the time, and must not count.
bool is_named_as_code(std::string_view name) {
  constexpr std::array<std::string_view, 27> kEndings = {
      ".js",   ".mjs", ".cjs", ".jsx", ".ts",    ".mts", ".cts",  ".tsx",         ".node",
      ".wasm", ".py",  ".pyc", ".pth", ".so",    ".sh",  ".bash", ".rb",          ".php",
      ".pl",   ".pm",  ".lua", ".jar", ".class", ".dll", ".go",   "package.json", "pyproject.toml"};
  return name.contains(".so.") ||
         std::ranges::any_of(kEndings, [&](auto ending) { return name.ends_with(ending); });
}

bool is_skipped_folder(std::string_view name) {
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" || name == "__pycache__";
}

Result<std::string> hash_file(int folder, const std::string& name, const std::string& shown) {
  const Fd file(::openat(folder, name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file && errno == EACCES) return "unreadable";
  if (!file) return fail_errno("open {}", visible(shown));
  return to_hex(TRY(sha256_of_file(file.get(), shown)));
}

bool is_link_to_folder(const TreeEntry& entry) {
  struct stat status{};
  return entry.type == DT_LNK && ::fstatat(entry.folder, entry.name.c_str(), &status, 0) == 0 &&
         S_ISDIR(status.st_mode);
}

}  // namespace

Result<CodeSurvey> CodeSurvey::take(const std::string& root, const Caller& caller) {
  CodeSurvey survey;
  survey.root_ = root;
  survey.record_.path =
      fmt::format("{}/trust/code/{}.json", caller.folders.state, to_hex(sha256(root)).substr(0, 32));
  const Json record = store::read(survey.record_).value_or(JsonObject());
  for (const auto& item : object_member(record, "files")) {
    survey.recorded_[item.key()] = {string_member(item.value(), "stamp"),
                                    string_member(item.value(), "sha256")};
  }
  if (is_folder(root)) {
    // With the slash, the root itself may be a symlink.
    TRY(walk_tree(root + '/', UnreadableFolders::skip,
                  [&](const TreeEntry& entry) { return survey.add_entry(entry); }));
    // Dependencies are too many to look at on each start; npm's own list of them stands in.
    const std::string list = "node_modules/.package-lock.json";
    TRY(survey.add_file(list, AT_FDCWD, join_path(root, list)));
  } else {
    TRY(survey.add_file("", AT_FDCWD, root));
  }
  survey.digest_ = digest_of(survey.files_);
  return survey;
}

// Returns whether to enter it.
Result<bool> CodeSurvey::add_entry(const TreeEntry& entry) {
  const bool enters = entry.type == DT_DIR && !is_skipped_folder(entry.name);
  if (files_.size() > kMostFiles || (enters && entry.depth >= kDeepestFolder)) {
    return fail_usage("{} holds too much to pin; give the server a folder of its own, or set dev = true",
                      root_);
  }
  if (entry.type == DT_DIR) return enters;
  if (is_link_to_folder(entry)) {
    if (is_skipped_folder(entry.name)) return false;
    const std::string target = read_link(join_path(root_, entry.path)).value_or("");
    files_[entry.path] = {.digest = to_hex(sha256("link " + target))};
  } else if (is_named_as_code(entry.name) || !entry.name.contains('.')) {
    TRY(add_file(entry.path, entry.folder, entry.name));
  }
  return false;
}

// A symlink counts as the file that it leads to. A file with no extension counts only if it is executable.
Result<> CodeSurvey::add_file(const std::string& name, int folder, const std::string& path) {
  struct stat status{};
  if (::fstatat(folder, path.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode)) return {};
  if (!name.empty() && !file_name(name).contains('.') && (status.st_mode & 0111) == 0) return {};

  // The change time cannot be set back, as the modification time can.
  File file{.stamp = fmt::format("{}:{}:{}:{}.{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                                 status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                                 status.st_ctim.tv_nsec)};
  const auto known = recorded_.find(name);
  if (known != recorded_.end() && known->second.stamp == file.stamp) {
    file.digest = known->second.digest;
  } else {
    if (unix_milliseconds() / 1000 - status.st_ctim.tv_sec <= kSettlingSeconds) file.stamp.clear();
    file.digest = TRY(hash_file(folder, path, name.empty() ? root_ : join_path(root_, name)));
  }
  files_[name] = std::move(file);
  return {};
}

std::string CodeSurvey::digest_of(const Files& files) {
  if (files.size() == 1 && files.begin()->first.empty()) return "sha256:" + files.begin()->second.digest;
  Sha256 hash;
  for (const auto& [name, file] : files) hash.update(name).update({"\0", 1}).update(file.digest).update("\n");
  return "tree:" + to_hex(hash.finish());
}

Strings CodeSurvey::changes_since(const std::string& pinned_digest) const {
  Strings changes;
  if (digest_of(recorded_) != pinned_digest || files_.contains("")) return changes;
  for (const auto& [name, file] : files_) {
    const auto known = recorded_.find(name);
    if (known == recorded_.end() || known->second.digest != file.digest) {
      changes.push_back((known == recorded_.end() ? "added " : "changed ") + visible(name));
    }
  }
  for (const auto& item : recorded_) {
    if (!files_.contains(item.first)) changes.push_back("removed " + visible(item.first));
  }
  return changes;
}

void CodeSurvey::keep_record() const {
  if (files_ == recorded_) return;
  JsonObject files;
  for (const auto& [name, file] : files_)
    files[name] = JsonObject{{"stamp", file.stamp}, {"sha256", file.digest}};
  std::ignore = make_folders(parent_path(record_.path));
  std::ignore =
      replace_file(record_.path, to_pretty_json(JsonObject{{"version", record_.version}, {"files", files}}));
}

}  // namespace bulkhead::trust
