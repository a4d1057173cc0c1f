#include "host/policy_file/managed_file.h"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kLargestManagedPolicy = size_t{4} << 20;
constexpr int kMostLinks = 40;

// In a user namespace, root's files show the overflow id, as do those of every user who is not mapped there.
// The machine's own namespace maps all ids, and there that id is only the user "nobody".
bool may_be_unmapped_root(uid_t owner) {
  const auto overflow = parse_integer(trim(read_file("/proc/sys/kernel/overflowuid").value_or("65534")));
  const auto map = read_file("/proc/self/uid_map");
  return overflow == owner && map && !map->contains("4294967295");
}

bool is_on_read_only_mount(const std::string& path) {
  struct statvfs mount{};
  return ::statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_RDONLY) != 0;
}

Result<> check_owner_and_mode(const std::string& path, const struct stat& status) {
  // A ConfigMap's folder has the mode 0777, and a sandbox's root is its user's. Both are mounted read-only.
  const bool is_fixed_folder = S_ISDIR(status.st_mode) && is_on_read_only_mount(path);
  const bool is_roots =
      status.st_uid == 0 || (may_be_unmapped_root(status.st_uid) && ::access(path.c_str(), W_OK) != 0);
  if (is_fixed_folder || (is_roots && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0)) return {};
  // Changing a folder that has other uses, such as /tmp, would be bad advice.
  const bool is_its_own = is_within(path, parent_path(kManagedPolicyFile));
  return fail("{} {}; {}", visible(path), is_roots ? "can be written by others than root" : "is not root's",
              is_its_own
                  ? fmt::format("as root, run: {} {}", is_roots ? "chmod go-w" : "chown root", visible(path))
                  : "only root may own and write what leads to the file");
}

// Returns where `path` leads from `folder`. Only a folder decides who can replace a symlink in it.
Result<std::string> walk_as_roots(std::string folder, std::string_view path, int& links) {
  if (path.starts_with('/')) folder = "/";
  for (const std::string_view name : split(path, '/')) {
    const std::string next = fold_path(join_path(folder, name));
    struct stat status{};
    if (::lstat(next.c_str(), &status) != 0) return fail_errno("find {}", visible(next));
    if (!S_ISLNK(status.st_mode)) {
      TRY(check_owner_and_mode(next, status));
      folder = next;
      continue;
    }
    if (++links > kMostLinks) return fail("the symlinks at {} go round in a circle", visible(next));
    const std::string target = TRY(read_link(next));
    folder = TRY(walk_as_roots(folder, target, links));
  }
  return folder;
}

// "~" follows HOME, which whoever starts bulkhead chooses. So it also means the account's own folder.
void add_account_home(ManagedPolicy& managed) {
  const auto is_in_home = [](const std::string& pattern) { return pattern.starts_with('~'); };
  for (Requirement& requirement : managed.requirements) {
    for (Strings* patterns : {&requirement.rules.hide, &requirement.rules.protect}) {
      if (std::ranges::none_of(*patterns, is_in_home)) continue;
      const passwd* account = ::getpwuid(::geteuid());
      if (account == nullptr || account->pw_dir == nullptr) return;
      const std::string home = fold_path(account->pw_dir);
      for (const std::string& pattern : Strings(*patterns)) {
        if (is_in_home(pattern) && home != "/") patterns->push_back(expand_home(pattern, home));
      }
    }
  }
}

Result<ManagedPolicy> read_managed(const std::string& path) {
  TRY(check_is_roots(path));
  ManagedPolicy managed = TRY(parse_managed(TRY(read_file(path, kLargestManagedPolicy))));
  add_account_home(managed);
  return managed;
}

}  // namespace

Result<> check_is_roots(const std::string& path) {
  int links = 0;
  const std::string resolved = TRY(walk_as_roots("/", path, links));
  struct stat status{};
  if (::stat(resolved.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return fail("{} is no regular file", visible(resolved));
  return {};
}

std::shared_ptr<const ManagedPolicy> load_managed() {
  const std::string path(kManagedPolicyFile);
  struct stat status{};
  // A dangling symlink is a policy that went missing, not one that was never written.
  const std::string folder = parent_path(path);
  if (::lstat(path.c_str(), &status) != 0 && errno == ENOENT && (!read_link(folder) || is_folder(folder)))
    return std::make_shared<ManagedPolicy>();
  auto managed = read_managed(path);
  // The kubelet removes the old version of a ConfigMap, perhaps while it is being followed.
  if (!managed && managed.error().code == ENOENT) managed = read_managed(path);
  if (managed) return std::make_shared<ManagedPolicy>(*std::move(managed));
  const std::string message =
      fmt::format("nothing starts until an administrator has mended the managed policy ({}): {}", path,
                  managed.error().message);
  return std::make_shared<ManagedPolicy>(
      ManagedPolicy{.exists = true, .trouble = Error{message, 0, Fault::usage}});
}

}  // namespace bulkhead::policy
