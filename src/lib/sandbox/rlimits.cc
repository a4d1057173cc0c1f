#include "lib/sandbox/rlimits.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "lib/sandbox/namespaces.h"

namespace bulkhead::sandbox {
namespace {

// Once its numbers wrap around, the kernel hands out none below this.
constexpr uint64_t kReservedPids = 300;
constexpr uint64_t kHighestPidMax = 4 << 20;

Result<> lower_limit(int resource, uint64_t value) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0) return fail_errno("read a resource limit");
  limit = {std::min<rlim_t>(limit.rlim_cur, value), std::min<rlim_t>(limit.rlim_max, value)};
  if (::setrlimit(resource, &limit) != 0) return fail_errno("set a resource limit");
  return {};
}

// With no user namespace, RLIMIT_NPROC counts the user's other threads too. These are at most all there are.
uint64_t threads_outside(Tier tier) {
  struct sysinfo system{};
  return tier == Tier::landlock && ::sysinfo(&system) == 0 ? system.procs : 0;
}

}  // namespace

bool can_limit_processes_of_root() {
  utsname system{};
  ::uname(&system);
  const auto version = split(system.release, '.');
  if (version.size() < 2) return false;
  return std::pair(parse_integer(version[0]).value_or(0), parse_integer(version[1]).value_or(0)) >=
         std::pair<int64_t, int64_t>(6, 14);
}

Result<> limit_processes_of_root(const Limits& limits) {
  // On an older kernel this would change the setting of the whole machine.
  if (::geteuid() != 0 || ::getpid() != 1 || !can_limit_processes_of_root()) return {};
  TRY(write_setting("/proc/sys/kernel/pid_max",
                    std::to_string(std::min(limits.processes + kReservedPids, kHighestPidMax))));
  const auto skipped = write_setting("/proc/sys/kernel/ns_last_pid", std::to_string(kReservedPids - 1));
  return skipped || skipped.error().code == ENOENT ? Result<>() : skipped;
}

Result<> set_resource_limits(const Plan& plan, bool in_cgroup) {
  TRY(lower_limit(RLIMIT_CORE, 0));
  if (in_cgroup) return {};
  TRY(lower_limit(RLIMIT_NPROC, plan.limits.processes + 1 + threads_outside(plan.tier)));  // One is init.
  // Unlike RLIMIT_AS, this leaves out the address space that V8 and the JVM reserve and never use.
  return lower_limit(RLIMIT_DATA, plan.limits.memory);
}

}  // namespace bulkhead::sandbox
