#include "host/needs/needed_grant.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "host/plan/credential_files.h"
#include "host/plan/plan_builder.h"
#include "host/plan/resolved_path.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::learn {
namespace {

using Act = sandbox::Attempt::Kind;
using plan::ResolvedPath;
using sandbox::Mount;

// Runtimes look for these as a matter of course, and work without them.
// clang-format off
constexpr std::string_view kRoutineLookups[] = {
    "/proc/*", "/sys/*", "/dev/*", "/run/nscd/*", "/run/systemd/*", "/run/dbus/*", "/run/udev/*",
    "/.dockerenv", "/run/.containerenv",
    "/etc/locale*", "/etc/timezone", "/etc/machine-id", "/etc/host.conf", "/etc/gai.conf", "/etc/hostname",
    "/etc/python*", "/etc/perl*", "/etc/gitconfig", "/etc/inputrc", "/etc/terminfo*", "/etc/profile*",
    "/etc/bash*", "/etc/xdg*", "/etc/selinux*", "/etc/ssl", "/etc/gnutls*", "/etc/gss*", "/etc/gcrypt*",
    "*/__pycache__*", "*/node_modules", "*/package.json", "*/pyvenv.cfg", "*/.local/lib*", "*/.node_modules*"};
// clang-format on

// Compares what a sandbox's plan lets it do with what this machine has.
class SandboxView {
 public:
  SandboxView(const sandbox::Plan& plan, const Caller& caller)
      : plan_(plan), caller_(caller), home_(plan::follow(caller.folders.home).path) {}

  std::optional<Need> reading(const ResolvedPath& trail, bool only_looks) const;
  std::optional<Need> writing(const ResolvedPath& trail) const;
  std::optional<Need> running(const ResolvedPath& trail) const;
  std::optional<Need> connecting(const ResolvedPath& trail) const;
  std::optional<Need> starting(const std::string& path, const ResolvedPath& trail) const;

 private:
  bool leads_to_a_mount(const std::string& path) const {
    return std::ranges::any_of(plan_.mounts,
                               [&](const Mount& mount) { return is_within(mount.target, path); });
  }

  const sandbox::Plan& plan_;
  const Caller& caller_;
  const std::string home_;
};

std::optional<Need> SandboxView::reading(const ResolvedPath& trail, bool only_looks) const {
  if (!trail.is_file() && !trail.is_folder()) return {};
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  if (mount != nullptr && mount->kind == Mount::Kind::hide) {
    if (only_looks) return {};
    return Need{GrantKey::read, trail.path};
  }
  if (mount != nullptr && mount->kind == Mount::Kind::storage) {
    if (has_content(mount->source + trail.path.substr(mount->target.size()))) return {};
  } else if (mount != nullptr && !mount->source.empty()) {
    return {};
  }
  if (leads_to_a_mount(trail.path) || ::access(trail.path.c_str(), R_OK) != 0) return {};
  if (only_looks && (plan_.tier == sandbox::Tier::landlock || plan::is_too_broad(trail.path, home_)))
    return {};
  return Need{GrantKey::read, trail.path};
}

std::optional<Need> SandboxView::writing(const ResolvedPath& trail) const {
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  const Mount::Kind kind = mount != nullptr ? mount->kind : Mount::Kind::empty;
  if (kind == Mount::Kind::write || kind == Mount::Kind::file ||
      (trail.is_folder() && leads_to_a_mount(trail.path)))
    return {};
  std::string path = trail.path;
  while (!path_exists(path)) path = parent_path(path);
  if (::access(path.c_str(), W_OK) != 0) return {};

  // In these mounts the write succeeds, on a private copy, which is right for caches, settings and temporary
  // files.
  const bool is_private = kind == Mount::Kind::storage || kind == Mount::Kind::scratch;
  const bool is_dot_file = mount != nullptr && trail.path.substr(mount->target.size()).starts_with("/.");
  if (is_private && (is_within(path, mount->source) || plan::is_too_broad(path, home_) ||
                     (is_dot_file && !plan::is_credential(plan::find_credentials(caller_), path)))) {
    return {};
  }
  // A lock file or the like, left by a run outside. Its grant would stop the server once /tmp is emptied.
  const bool is_temporary = kind == Mount::Kind::scratch && mount->target.ends_with("/tmp");
  if (is_temporary && trail.is_file() && parent_path(path) == mount->target) return {};
  return Need{GrantKey::write, path};
}

std::optional<Need> SandboxView::running(const ResolvedPath& trail) const {
  if (!trail.is_file() || ::access(trail.path.c_str(), X_OK) != 0) return {};
  // Naming a program in `exec` also makes it visible.
  if (!plan_.executables) return reading(trail, false);
  const auto allows = [&](const std::string& allowed) { return is_within(trail.path, allowed); };
  if (std::ranges::any_of(*plan_.executables, allows)) return {};
  return Need{GrantKey::exec, trail.path};
}

std::optional<Need> SandboxView::connecting(const ResolvedPath& trail) const {
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  if (!S_ISSOCK(trail.mode) || (mount != nullptr && mount->kind == Mount::Kind::socket)) return {};
  return Need{GrantKey::sockets, trail.path};
}

// The sandbox's PATH lacks the folders that it cannot see. So when a search of that PATH finds nothing, the
// program meant is the one that the user's PATH finds.
std::optional<Need> SandboxView::starting(const std::string& path, const ResolvedPath& trail) const {
  const std::string inside = plan::variable_of(plan_, "PATH");
  if (trail.exists() || std::ranges::count(split(inside, ':'), parent_path(path)) == 0 ||
      find_program(file_name(path), inside)) {
    return running(trail);
  }
  const auto found = find_program(file_name(path), caller_.environment.get("PATH"));
  auto need = found ? running(plan::follow(*found)) : std::nullopt;
  // Granted by the name in PATH, which may be a symlink, its folder joins the sandbox's PATH.
  if (need) need->target = *found;
  return need;
}

}  // namespace

bool has_content(const std::string& path) {
  namespace fs = std::filesystem;
  constexpr int kMostMountPoints = 64;  // The server can fill the folder, and the search must stay short.
  std::error_code error;
  const auto is_content = [&](const fs::path& item) {
    const fs::file_status status = fs::symlink_status(item, error);
    return fs::exists(status) && !fs::is_directory(status) &&
           (!fs::is_regular_file(status) || fs::file_size(item, error) > 0);
  };
  if (!fs::is_directory(fs::symlink_status(path, error))) return is_content(path);
  int seen = 0;
  for (fs::recursive_directory_iterator item(path, error); !error && item != fs::end(item);
       item.increment(error)) {
    if (is_content(item->path()) || ++seen > kMostMountPoints) return true;
  }
  return false;
}

std::optional<Need> need_of(const sandbox::Attempt& attempt, const sandbox::Plan& plan,
                            const Caller& caller) {
  if (attempt.kind == Act::connect || attempt.kind == Act::bind || !attempt.path.starts_with('/'))
    return {};  // Hosts come from the journal.
  const ResolvedPath trail = plan::follow(attempt.path);
  const auto is_routine = [&](std::string_view pattern) {
    return glob_matches(pattern, attempt.path) || glob_matches(pattern, trail.path);
  };
  if (std::ranges::any_of(kRoutineLookups, is_routine)) return {};

  const SandboxView view(plan, caller);
  switch (attempt.kind) {
    case Act::write:
      return view.writing(trail);
    case Act::socket:
      return view.connecting(trail);
    case Act::run:
      return view.starting(attempt.path, trail);
    case Act::look:
      return trail.exists() ? view.reading(trail, true) : view.starting(attempt.path, trail);
    default:
      return view.reading(trail, false);
  }
}

}  // namespace bulkhead::learn
