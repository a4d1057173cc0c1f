#include <dirent.h>

#include <algorithm>

#include "host/plan/find_protection.h"
#include "host/plan/guard.h"
#include "host/plan/walk.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/landlock.h"
#include "model/protection/protection.h"

namespace bulkhead::plan {
namespace {

using Rank = Standing::Level;

constexpr size_t kMostGitBytes = 1 << 20;

std::string read_git_file(const Trail& trail) {
  return trail.is_file() ? read_file(trail.path, kMostGitBytes).value_or("") : "";
}

// The value of each "key = value" or "key: value" line.
Strings values_of(std::string_view text, std::string_view key) {
  Strings values;
  for (const std::string_view line : split(text, '\n')) {
    const size_t mark = line.find_first_of("=:");
    if (mark != std::string_view::npos && equal_ignoring_case(trim(line.substr(0, mark)), key))
      values.push_back(replace_all(trim(line.substr(mark + 1)), "\"", ""));
  }
  return values;
}

class Scan {
 public:
  Scan(Draft& draft, const Protection& protection)
      : draft_(draft),
        protection_(protection),
        masks_sockets_(draft.has_mounts() && sandbox::landlock_abi() < sandbox::kAbiUnixSockets) {}

  Result<> named_paths();
  Result<> tree(const std::string& root, size_t most_folders);
  Result<> bound_sockets();
  Result<> programs(const Code& code);

 private:
  Result<bool> visit(const Found& found);
  Result<> apply(const std::string& path, const Standing& standing);
  Result<> follow_git_pointers(const std::string& git);
  Result<> mask_socket(const std::string& path);
  bool is_named(const std::string& path) const {
    return std::ranges::count(draft_.granted, path, &Mount::target) > 0;
  }

  Draft& draft_;
  const Protection& protection_;
  const bool masks_sockets_;
  Strings by_pattern_;  // Only within these does `unprotect` make anything writable again.
};

Result<> Scan::apply(const std::string& path, const Standing& standing) {
  const Trail trail = follow(path);
  const bool is_built_in =
      std::ranges::count(draft_.entry.hide, standing.pattern) == 0 && !standing.pattern.starts_with('/');
  if (standing.level == Rank::hidden) {
    if (is_built_in && standing.pattern.starts_with(".env") && trail.is_folder()) return {};  // A virtualenv.
    return hide(draft_, trail,
                is_built_in ? "it may hold secrets; `unprotect` would show it" : "`hide` names it");
  }
  // Without mounts, the built-in ones are only watched.
  if (!draft_.has_mounts() && std::ranges::count(protection_.protect, standing.pattern) == 0) return {};
  return protect(draft_, trail, "`protect` names it");
}

// Git also runs what these lead to.
Result<> Scan::follow_git_pointers(const std::string& git) {
  if (!draft_.has_mounts()) return {};
  const std::string project = parent_path(git);
  Strings targets = values_of(read_git_file(follow(git)), "gitdir");
  const std::string config = read_git_file(follow("config", git));
  for (const std::string& hooks : values_of(config, "hooksPath"))
    targets.push_back(expand_home(hooks, draft_.home.path));
  for (const std::string& included : values_of(config, "path"))
    targets.push_back(join_path(git, expand_home(included, draft_.home.path)));
  for (const std::string& target : targets) {
    const Trail trail = follow(target, project);
    const auto standing = own_standing(protection_, trail.path);
    if (!is_named(trail.path) && !(standing && standing->level == Rank::free))
      TRY(protect(draft_, trail, "git runs it"));
  }
  return {};
}

Result<> Scan::mask_socket(const std::string& path) {
  const Mount* mount = draft_.mount_at(path);
  return mount != nullptr && mount->kind == Mount::Kind::socket ? Result<>()
                                                                : hide(draft_, follow(path), "a socket");
}

// Returns whether to look inside.
Result<bool> Scan::visit(const Found& found) {
  const std::string& path = found.path;
  if (found.unreadable) {
    TRY(hide_closed_folder(draft_, path));
    return false;
  }
  if (found.type == DT_SOCK && masks_sockets_) TRY(mask_socket(path));
  const auto standing = own_standing(protection_, path);
  if (!standing) return found.type == DT_DIR && !is_named(path) && draft_.shows_host(path);
  if (is_named(path) || !draft_.shows_host(path)) return false;

  if (file_name(path) == ".git" && draft_.can_write_host(path)) TRY(follow_git_pointers(path));
  const bool was_writable = draft_.can_write_host(path);
  if (standing->level != Rank::free) {
    TRY(apply(path, *standing));
    if (was_writable) by_pattern_.push_back(path);
  } else if (found.type != DT_LNK && std::ranges::count(by_pattern_, draft_.mount_at(path)->target) > 0) {
    draft_.add(Mount::Kind::write, path);
  }
  return draft_.shows_host(path) &&
         (standing->pattern != ".git" || !protection_.unprotect.empty() || masks_sockets_);
}

Result<> Scan::tree(const std::string& root, size_t most_folders) {
  Result<> outcome;
  const bool is_whole = walk(root, most_folders, [&](const Found& found) {
    const Result<bool> enter = outcome ? visit(found) : false;
    if (!enter) outcome = Failure(enter.error());
    return enter.value_or(false);
  });
  if (!is_whole && most_folders == kMostWritableFolders) say_line(describe_cut_short(root));
  return outcome;
}

// These are found however deep they lie.
Result<> Scan::named_paths() {
  for (const auto& [level, patterns] :
       {std::pair{Rank::read_only, &protection_.protect}, {Rank::hidden, &protection_.hide}}) {
    for (const std::string& path : *patterns) {
      if (!path.starts_with('/')) continue;
      const Mount* mount = draft_.mount_at(path);
      if (mount != nullptr && mount->kind == Mount::Kind::storage && draft_.has_mounts()) {
        draft_.add(level == Rank::hidden ? Mount::Kind::hide : Mount::Kind::protect, path);
      }
      TRY(apply(path, {level, path}));
    }
  }
  if (protection_.roots.empty()) return {};
  // Also where a dotfile manager's links lead from the home folder into a grant.
  for (const std::string_view pattern : built_in_patterns()) {
    const std::string path = join_path(draft_.home.path, pattern);
    const auto standing = own_standing(protection_, path);
    if (standing && standing->level != Rank::free && !is_named(follow(path).path) &&
        !pattern.starts_with(".git/"))
      TRY(apply(path, *standing));
  }
  return {};
}

// The kernel lists the sockets bound in our network namespace, however deep they lie.
Result<> Scan::bound_sockets() {
  if (!masks_sockets_ || (draft_.granted.empty() && draft_.code.empty())) return {};
  const std::string table = read_file("/proc/net/unix").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const size_t name = line.find(" /");
    if (name == std::string_view::npos) continue;
    if (const Trail trail = follow(line.substr(name + 1)); S_ISSOCK(trail.mode)) TRY(mask_socket(trail.path));
  }
  return {};
}

// The folders of the caller's PATH, and the server's own code. A package that is itself granted for writing
// is the user's project, of which only the script counts.
Result<> Scan::programs(const Code& code) {
  if (!draft_.has_mounts() || protection_.roots.empty()) return {};
  std::vector<std::string_view> paths = split(draft_.caller.environment.get("PATH"), ':');
  if (!draft_.entry.dev) paths.insert(paths.end(), {code.package, code.program, code.script});
  if (!draft_.entry.dev) paths.insert(paths.end(), code.others.begin(), code.others.end());
  for (const std::string_view path : paths) {
    if (!path.starts_with('/')) continue;
    const Trail trail = follow(path);
    const auto standing = own_standing(protection_, trail.path);
    if (!is_named(trail.path) && (!standing || standing->level != Rank::free))
      TRY(protect(draft_, trail, "programs"));
  }
  return {};
}

}  // namespace

Result<> guard_protected_files(Draft& draft, const Code& code) {
  const Protection protection = TRY(find_protection(draft.entry, draft.caller, draft.launch));
  Scan scan(draft, protection);
  for (const Mount& grant : draft.granted) {
    if (grant.kind == Mount::Kind::read && draft.has_mounts()) pin_folders_above(draft, grant.target);
    const size_t most_folders = grant.kind == Mount::Kind::write ? kMostWritableFolders : kMostFolders;
    if (is_folder(grant.target)) TRY(scan.tree(grant.target, most_folders));
  }
  for (const std::string& folder : draft.code)
    TRY(scan.tree(folder, protection.hide.empty() ? 1 : kMostFolders));
  TRY(scan.named_paths());
  TRY(scan.programs(code));
  return scan.bound_sockets();
}

}  // namespace bulkhead::plan
