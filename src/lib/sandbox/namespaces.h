#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "lib/base/result.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::sandbox {

// The clone flags for a Plan.
uint64_t namespace_flags(const Plan& plan);

// In new namespaces: keeps the caller's ids, names the host, and forbids further user namespaces.
Result<> settle_namespaces(uid_t user, gid_t group, const std::string& host_name);

Result<> check_user_namespaces_are_refused();

// Whether parts of /proc are covered, as container runtimes do. The kernel then mounts no other /proc.
bool is_proc_masked();

// The first step of settle_namespaces. In a new user namespace, the process keeps the IDs that it had
// outside.
Result<> map_own_ids(uid_t user, gid_t group);

// A failure to make or use a user namespace, with this machine's likely cause and its fix added.
Error explain_missing_namespaces(Error error);

// Writes a file of /proc or cgroupfs.
Result<> write_setting(const std::string& path, const std::string& value);

}  // namespace bulkhead::sandbox
