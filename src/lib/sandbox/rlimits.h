#pragma once

#include "lib/base/result.h"
#include "lib/sandbox/plan.h"

// Limits where no cgroup was delegated.
namespace bulkhead::sandbox {

// RLIMIT_NPROC does not bind user 0. From Linux 6.14 on, a PID namespace has a pid_max of its own that does.
bool can_limit_processes_of_root();
Result<> limit_processes_of_root(const Limits& limits);  // In the new PID namespace, with /proc writable.

// Allocate nothing after this: the process may already be over the limit.
Result<> set_resource_limits(const Plan& plan, bool in_cgroup);

}  // namespace bulkhead::sandbox
