#include <dirent.h>

#include <algorithm>

#include "host/plan/find_protection.h"
#include "host/plan/hide_and_protect.h"
#include "host/plan/linked_worktrees.h"
#include "host/plan/walk.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/landlock.h"
#include "model/protection/protection.h"

namespace bulkhead::plan {
namespace {

using Level = Standing::Level;

class ProtectedFileScan {
 public:
  ProtectedFileScan(PlanBuilder& builder, const Protection& protection)
      : builder_(builder),
        protection_(protection),
        masks_sockets_(builder.has_mounts() && sandbox::landlock_abi() < sandbox::kAbiUnixSockets) {}

  bool masks_sockets() const { return masks_sockets_; }
  bool has_hidden_any() const { return has_hidden_any_; }

  Result<> named_paths();
  Result<> tree(const std::string& root, size_t most_folders);
  Result<> bound_sockets();
  Result<> programs(const Code& code);

 private:
  Result<bool> visit(const WalkEntry& found);
  Result<> apply(const std::string& path, const Standing& standing);
  Result<> follow_git_pointers(const std::string& git);
  Result<> mask_socket(const std::string& path);
  // A path that is itself a grant is exempt from the patterns.
  bool is_named(const std::string& path) const {
    return std::ranges::count(builder_.granted, path, &Mount::target) > 0;
  }

  PlanBuilder& builder_;
  const Protection& protection_;
  const bool masks_sockets_;
  bool has_hidden_any_ = false;
  Strings by_pattern_;  // Paths that a pattern made read-only. Only within these can `unprotect` apply.
};

Result<> ProtectedFileScan::apply(const std::string& path, const Standing& standing) {
  const ResolvedPath resolved = follow(path);
  if (standing.level == Level::hidden) {
    const bool is_known = is_built_in(protection_, standing);
    if (is_known && resolved.is_folder()) return {};  // A virtualenv.
    has_hidden_any_ = true;
    return hide(builder_, resolved,
                is_known ? "it may hold secrets; `unprotect` would show it" : "`hide` names it");
  }
  // Without mounts, the built-in ones are only watched.
  if (!builder_.has_mounts() && std::ranges::count(protection_.protect, standing.pattern) == 0) return {};
  return protect(builder_, resolved, "`protect` names it");
}

// Protects what git would run or read besides .git: a worktree's folder, core.hooksPath, and included files.
Result<> ProtectedFileScan::follow_git_pointers(const std::string& git) {
  if (!builder_.has_mounts()) return {};
  const std::string project = parent_path(git);
  // A parser that a package's file had taken over could leave the hooks out of its answer.
  manifests::Reader reader;
  Strings targets = TRY(reader.parse_if_present<manifests::Names>(manifests::Format::git_link, git)).items;
  std::string repository = git;
  for (const LinkedWorktree& worktree :
       targets.empty() ? std::vector<LinkedWorktree>() : TRY(find_linked_worktrees(builder_))) {
    if (worktree.link != git) continue;
    targets.clear();  // Its index is there.
    repository = worktree.repository;
  }
  const auto config = TRY(reader.parse_if_present<manifests::GitConfig>(manifests::Format::git_config,
                                                                        join_path(repository, "config")));
  for (const std::string& hooks : config.hook_folders.items)
    targets.push_back(expand_home(hooks, builder_.home.path));
  for (const std::string& included : config.included_files.items)
    targets.push_back(join_path(repository, expand_home(included, builder_.home.path)));
  for (const std::string& target : targets) {
    const ResolvedPath resolved = follow(target, project);
    const auto standing = own_standing(protection_, resolved.path);
    if (!is_named(resolved.path) && !(standing && standing->level == Level::free))
      TRY(protect(builder_, resolved, "git runs it"));
  }
  return {};
}

Result<> ProtectedFileScan::mask_socket(const std::string& path) {
  const Mount* mount = builder_.mount_at(path);
  return mount != nullptr && mount->kind == Mount::Kind::socket ? Result<>()
                                                                : hide(builder_, follow(path), "a socket");
}

// Returns whether to look inside.
Result<bool> ProtectedFileScan::visit(const WalkEntry& found) {
  const std::string& path = found.path;
  if (found.unreadable) {
    TRY(hide_unlistable_folder(builder_, path));
    return false;
  }
  if (found.type == DT_SOCK && masks_sockets_) TRY(mask_socket(path));
  const auto standing = builder_.plan.broker ? std::nullopt : own_standing(protection_, path);
  if (!standing) return found.type == DT_DIR && !is_named(path) && builder_.shows_host(path);
  if (is_named(path) || !builder_.shows_host(path)) return false;

  if (file_name(path) == ".git" && builder_.can_write_host(path)) TRY(follow_git_pointers(path));
  const bool was_writable = builder_.can_write_host(path);
  if (standing->level != Level::free) {
    TRY(apply(path, *standing));
    if (was_writable) by_pattern_.push_back(path);
  } else if (found.type != DT_LNK && std::ranges::count(by_pattern_, builder_.mount_at(path)->target) > 0) {
    builder_.add(Mount::Kind::write, path);
  }
  return builder_.shows_host(path) &&
         (standing->pattern != ".git" || !protection_.unprotect.empty() || masks_sockets_);
}

Result<> ProtectedFileScan::tree(const std::string& root, size_t most_folders) {
  Result<> outcome;
  const bool is_whole = walk(root, most_folders, [&](const WalkEntry& found) {
    const Result<bool> enter = outcome ? visit(found) : false;
    if (!enter) outcome = Failure(enter.error());
    return enter.value_or(false);
  });
  if (!is_whole && most_folders > 1 && !builder_.plan.broker)
    say_line(describe_folder_limit(root, most_folders));
  return outcome;
}

// Absolute paths in `protect` and `hide` need no walk, so they are guarded however deep they lie.
Result<> ProtectedFileScan::named_paths() {
  for (const auto& [level, patterns] :
       {std::pair{Level::read_only, &protection_.protect}, {Level::hidden, &protection_.hide}}) {
    for (const std::string& path : *patterns) {
      if (!path.starts_with('/')) continue;
      const Mount* mount = builder_.mount_at(path);
      if (mount != nullptr && mount->kind == Mount::Kind::storage && builder_.has_mounts()) {
        builder_.add(level == Level::hidden ? Mount::Kind::hide : Mount::Kind::protect, path);
      }
      // A broker can then ask about a write there, and make the exceptions of `unprotect`.
      const bool is_left_to_broker = builder_.plan.broker && level == Level::read_only && !is_named(path) &&
                                     builder_.can_write_host(path) && follow(path).links.empty();
      if (!is_left_to_broker) TRY(apply(path, {level, path}));
    }
  }
  if (protection_.roots.empty()) return {};
  // Also where a dotfile manager's links lead from the home folder into a grant.
  for (const std::string_view pattern : built_in_patterns()) {
    const std::string path = join_path(builder_.home.path, pattern);
    const auto standing = own_standing(protection_, path);
    if (!standing || standing->level == Level::free || pattern.starts_with(".git/")) continue;
    const ResolvedPath resolved = follow(path);
    if (!is_named(resolved.path) && (!builder_.plan.broker || !resolved.links.empty()))
      TRY(apply(path, *standing));
  }
  return {};
}

// The kernel lists the sockets bound in our network namespace, however deep they lie.
Result<> ProtectedFileScan::bound_sockets() {
  if (!masks_sockets_ || (builder_.granted.empty() && builder_.code.empty())) return {};
  const std::string table = read_file("/proc/net/unix").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const size_t name = line.find(" /");
    if (name == std::string_view::npos) continue;
    if (const ResolvedPath resolved = follow(line.substr(name + 1)); S_ISSOCK(resolved.mode))
      TRY(mask_socket(resolved.path));
  }
  return {};
}

// The folders of the caller's PATH, and the server's own code. A package that is itself granted for writing
// is the user's project, of which only the script counts.
Result<> ProtectedFileScan::programs(const Code& code) {
  if (!builder_.has_mounts() || protection_.roots.empty()) return {};
  std::vector<std::string_view> paths = split(builder_.caller.environment.get("PATH"), ':');
  if (!builder_.entry.dev) paths.insert(paths.end(), {code.package, code.program, code.script});
  if (!builder_.entry.dev) paths.insert(paths.end(), code.others.begin(), code.others.end());
  for (const std::string_view path : paths) {
    if (!path.starts_with('/')) continue;
    const ResolvedPath resolved = follow(path);
    // npm puts these in PATH for every folder above its own, and an install must be able to make one.
    if (!resolved.exists() && path.ends_with("/node_modules/.bin")) continue;
    const auto standing = own_standing(protection_, resolved.path);
    if (!is_named(resolved.path) && (!standing || standing->level != Level::free))
      TRY(protect(builder_, resolved, "programs"));
  }
  return {};
}

}  // namespace

Result<> guard_protected_files(PlanBuilder& builder, const Code& code) {
  const Protection protection = TRY(find_protection(builder.entry, builder.caller, builder.launch));
  ProtectedFileScan scan(builder, protection);
  const bool can_have_broker = builder.may_have_broker && protection.brokered;
  if (can_have_broker && !builder.granted.empty()) builder.plan.broker.emplace();
  const bool walks = !builder.plan.broker || scan.masks_sockets();
  for (const Mount& grant : builder.granted) {
    if (grant.kind == Mount::Kind::read && builder.has_mounts()) pin_folders_above(builder, grant.target);
    const size_t most_folders = grant.kind == Mount::Kind::write ? kMostWritableFolders : kMostFolders;
    if (walks && is_folder(grant.target)) TRY(scan.tree(grant.target, most_folders));
  }
  for (const std::string& folder : walks ? builder.code : Strings())
    TRY(scan.tree(folder, protection.hide.empty() ? 1 : kMostFolders));
  // A server with no grants needs one only for a hidden file beside its code, which the user may replace.
  if (can_have_broker && scan.has_hidden_any()) builder.plan.broker.emplace();
  TRY(scan.named_paths());
  TRY(scan.programs(code));
  return scan.bound_sockets();
}

}  // namespace bulkhead::plan
