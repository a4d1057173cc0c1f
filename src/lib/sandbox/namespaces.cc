#include "lib/sandbox/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>

#include "lib/base/files.h"

namespace bulkhead::sandbox {
namespace {

bool setting_is(const char* path, std::string_view value) {
  return trim(read_file(path).value_or("")) == value;
}

std::string cause_and_fix(int code) {
  if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1")) {
    return "AppArmor restricts user namespaces here. Install bulkhead where only root can write, then run: "
           "bulkhead doctor --apparmor | sudo tee /etc/apparmor.d/bulkhead && sudo apparmor_parser -r "
           "/etc/apparmor.d/bulkhead";
  }
  if (setting_is("/proc/sys/kernel/unprivileged_userns_clone", "0")) {
    return "User namespaces are switched off. Run: sudo sysctl kernel.unprivileged_userns_clone=1";
  }
  if (code == ENOSPC) {
    return "The limit on namespaces is zero or used up. Run: sudo sysctl user.max_user_namespaces=16384";
  }
  if (::prctl(PR_GET_SECCOMP) > 0 || path_exists("/.dockerenv") || path_exists("/run/.containerenv")) {
    return "A container or a system call filter forbids user namespaces or mounts here. Give the container "
           "bulkhead's seccomp profile: --security-opt seccomp=bulkhead.json, or a Localhost "
           "seccompProfile in Kubernetes. If AppArmor confines the container, it needs the profile "
           "bulkhead-container too. docs/kubernetes.md has both";
  }
  return "bulkhead needs Linux 5.13 or later with user namespaces (CONFIG_USER_NS), outside any chroot";
}

}  // namespace

uint64_t namespace_flags(const Plan& plan) {
  if (plan.tier == Tier::landlock) return 0;
  return CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP |
         (plan.network.unfiltered ? 0 : CLONE_NEWNET);
}

Result<> map_own_ids(uid_t user, gid_t group) {
  // The files below belong to root while a process is undumpable.
  if (::prctl(PR_SET_DUMPABLE, 1) != 0) return fail_errno("take over /proc/self");
  TRY(write_setting("/proc/self/setgroups", "deny"));
  TRY(write_setting("/proc/self/uid_map", fmt::format("{0} {0} 1", user)));
  return write_setting("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
}

Result<> settle_namespaces(uid_t user, gid_t group, const std::string& host_name) {
  TRY(map_own_ids(user, group));
  // Else the host's later mounts would arrive, without our flags.
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return fail_errno("make mounts private");
  if (!host_name.empty() && ::sethostname(host_name.data(), host_name.size()) != 0)
    return fail_errno("set the host name");

  // A container's /proc/sys is read-only. There the system call filter alone refuses user namespaces.
  const auto limited = write_setting("/proc/sys/user/max_user_namespaces", "0");
  if (!limited) return limited.error().code == EROFS ? Result<>() : limited;
  return check_user_namespaces_are_refused();
}

Result<> check_user_namespaces_are_refused() {
  if (::unshare(CLONE_NEWUSER) == 0) return fail("nested user namespaces could not be forbidden");
  return {};
}

bool is_proc_masked() {
  const std::string mounts = read_file("/proc/self/mounts").value_or("");
  return std::ranges::any_of(split(mounts, '\n'), [](std::string_view line) {
    const auto fields = split(line, ' ');
    // The kernel keeps these two folders empty, so a mount on them hides nothing.
    return fields.size() > 1 && fields[1].starts_with("/proc/") && fields[1] != "/proc/sys/fs/binfmt_misc" &&
           fields[1] != "/proc/fs/nfsd";
  });
}

Error explain_missing_namespaces(Error error) {
  error.message = fmt::format(
      "{}. {}\nOr opt into the weaker tier with isolation = \"landlock\"; `bulkhead doctor` lists what that "
      "loses.",
      error.message, cause_and_fix(error.code));
  return error;
}

Result<> write_setting(const std::string& path, const std::string& value) {
  const Fd file = TRY(open_file(path, O_WRONLY));
  if (::write(file.get(), value.data(), value.size()) < 0) return fail_errno("write {}", path);
  return {};
}

}  // namespace bulkhead::sandbox
