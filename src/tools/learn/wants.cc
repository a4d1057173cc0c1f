#include "tools/learn/wants.h"

#include <unistd.h>

#include <algorithm>

#include "host/plan/credential_files.h"
#include "host/plan/plan_draft.h"
#include "host/plan/trail.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/base/process.h"

namespace bulkhead::learn {
namespace {

using Act = sandbox::Attempt::Kind;
using plan::Trail;
using sandbox::Mount;

// clang-format off
constexpr std::string_view kSoughtInPassing[] = {
    "/proc/*", "/sys/*", "/dev/*", "/run/nscd/*", "/run/systemd/*", "/run/dbus/*", "/run/udev/*",
    "/etc/locale*", "/etc/timezone", "/etc/machine-id", "/etc/host.conf", "/etc/gai.conf", "/etc/hostname",
    "/etc/python*", "/etc/perl*", "/etc/gitconfig", "/etc/inputrc", "/etc/terminfo*", "/etc/profile*",
    "/etc/bash*", "/etc/xdg*", "/etc/selinux*", "/etc/ssl", "/etc/gnutls*", "/etc/gss*", "/etc/gcrypt*",
    "*/__pycache__*", "*/node_modules", "*/package.json", "*/pyvenv.cfg", "*/.local/lib*", "*/.node_modules*"};
// clang-format on

class Judge {
 public:
  Judge(const sandbox::Plan& plan, const Caller& caller)
      : plan_(plan), caller_(caller), home_(plan::follow(caller.folders.home).path) {}

  std::optional<Want> reading(const Trail& trail, bool only_looks) const;
  std::optional<Want> writing(const Trail& trail) const;
  std::optional<Want> running(const Trail& trail) const;
  std::optional<Want> connecting(const Trail& trail) const;
  Trail program_meant(const std::string& path, Trail trail) const;

 private:
  bool is_on_the_way(const std::string& path) const {
    return std::ranges::any_of(plan_.mounts,
                               [&](const Mount& mount) { return is_within(mount.target, path); });
  }

  const sandbox::Plan& plan_;
  const Caller& caller_;
  const std::string home_;
};

std::optional<Want> Judge::reading(const Trail& trail, bool only_looks) const {
  if (!trail.is_file() && !trail.is_folder()) return {};
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  if (mount != nullptr && mount->kind == Mount::Kind::hide) {
    if (only_looks) return {};
    return Want{"read", trail.path};
  }
  if (mount != nullptr && mount->kind == Mount::Kind::storage) {
    if (path_exists(mount->source + trail.path.substr(mount->target.size()))) return {};
  } else if (mount != nullptr && !mount->source.empty()) {
    return {};
  }
  if (is_on_the_way(trail.path) || ::access(trail.path.c_str(), R_OK) != 0) return {};
  if (only_looks && (plan_.tier == sandbox::Tier::landlock || plan::is_too_broad(trail.path, home_)))
    return {};
  return Want{"read", trail.path};
}

std::optional<Want> Judge::writing(const Trail& trail) const {
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  const Mount::Kind kind = mount != nullptr ? mount->kind : Mount::Kind::empty;
  if (kind == Mount::Kind::write || kind == Mount::Kind::file ||
      (trail.is_folder() && is_on_the_way(trail.path)))
    return {};
  std::string path = trail.path;
  while (!path_exists(path)) path = parent_path(path);
  if (::access(path.c_str(), W_OK) != 0) return {};

  // Here it works, on a private copy. That is as it should be for caches, settings and temporary files.
  const bool is_private = kind == Mount::Kind::storage || kind == Mount::Kind::scratch;
  const bool is_dot_file = mount != nullptr && trail.path.substr(mount->target.size()).starts_with("/.");
  if (is_private && (is_within(path, mount->source) || plan::is_too_broad(path, home_) ||
                     (is_dot_file && !plan::is_credential(plan::find_credentials(caller_), path)))) {
    return {};
  }
  // A lock file or the like, left by a run outside. Its grant would stop the server once /tmp is emptied.
  const bool is_temporary = kind == Mount::Kind::scratch && mount->target.ends_with("/tmp");
  if (is_temporary && trail.is_file() && parent_path(path) == mount->target) return {};
  return Want{"write", path};
}

std::optional<Want> Judge::running(const Trail& trail) const {
  if (!trail.is_file() || ::access(trail.path.c_str(), X_OK) != 0) return {};
  // Naming a program in `exec` also makes it visible.
  if (!plan_.executables) return reading(trail, false);
  const auto allows = [&](const std::string& allowed) { return is_within(trail.path, allowed); };
  if (std::ranges::any_of(*plan_.executables, allows)) return {};
  return Want{"exec", trail.path};
}

std::optional<Want> Judge::connecting(const Trail& trail) const {
  const Mount* mount = sandbox::mount_at(plan_, trail.path);
  if (!S_ISSOCK(trail.mode) || (mount != nullptr && mount->kind == Mount::Kind::socket)) return {};
  return Want{"sockets", trail.path};
}

// The sandbox's PATH lacks the folders that it cannot see, so a program there is sought in the wrong ones.
Trail Judge::program_meant(const std::string& path, Trail trail) const {
  const std::string inside = plan::variable_of(plan_, "PATH");
  if (trail.exists() || std::ranges::count(split(inside, ':'), parent_path(path)) == 0) return trail;
  if (find_program(file_name(path), inside)) return trail;
  const auto found = find_program(file_name(path), caller_.environment.get("PATH"));
  return found ? plan::follow(*found) : trail;
}

}  // namespace

std::optional<Want> want_of(const sandbox::Attempt& attempt, const sandbox::Plan& plan,
                            const Caller& caller) {
  if (attempt.kind == Act::connect || !attempt.path.starts_with('/')) return {};  // The journal has hosts.
  const Trail trail = plan::follow(attempt.path);
  const auto is_sought = [&](std::string_view pattern) {
    return glob_matches(pattern, attempt.path) || glob_matches(pattern, trail.path);
  };
  if (std::ranges::any_of(kSoughtInPassing, is_sought)) return {};

  const Judge judge(plan, caller);
  switch (attempt.kind) {
    case Act::write:
      return judge.writing(trail);
    case Act::socket:
      return judge.connecting(trail);
    case Act::run:
      return judge.running(judge.program_meant(attempt.path, trail));
    case Act::look:
      return trail.exists() ? judge.reading(trail, true)
                            : judge.running(judge.program_meant(attempt.path, trail));
    default:
      return judge.reading(trail, false);
  }
}

}  // namespace bulkhead::learn
