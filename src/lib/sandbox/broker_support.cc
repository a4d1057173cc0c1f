#include "lib/sandbox/broker_support.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/sandbox/seccomp.h"

namespace bulkhead::sandbox {

std::optional<std::string> why_no_broker() {
  const int error = try_listener();
  if (error == EBUSY) return "another program holds the one seccomp listener that a process can have";
  if (error == EINVAL) return "it needs Linux 5.19 or later";
  if (error != 0) return "a system call filter forbids seccomp notification here";
  if (trim(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or("")) == "3")
    return "the sysctl kernel.yama.ptrace_scope is 3";
  return std::nullopt;
}

Result<std::vector<Fd>> open_own_namespaces(const Plan& plan) {
  std::vector<Fd> namespaces;
  for (const std::string_view name : {"user", "mnt", "ipc", "uts", "net"}) {
    if (name == "net" && plan.network.unfiltered) continue;
    namespaces.push_back(TRY(open_file(fmt::format("/proc/self/ns/{}", name), O_RDONLY)));
  }
  return namespaces;
}

Result<> join_sandbox(const BrokerHandles& handles) {
  // Or else /dev/tty would be the user's terminal.
  if (::setsid() < 0) return fail_errno("leave the terminal");
  for (const Fd& space : handles.namespaces) {
    if (::setns(space.get(), 0) != 0) return fail_errno("join the sandbox's namespaces");
  }
  return {};
}

}  // namespace bulkhead::sandbox
