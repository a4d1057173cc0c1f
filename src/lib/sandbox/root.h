#pragma once

#include <array>
#include <string>

#include "lib/base/fd.h"
#include "lib/sandbox/broker_support.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::sandbox {

inline constexpr std::array kDevices = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty"};

// In a new mount namespace: assembles the Plan's file tree, makes it the root, and lets go of the host's.
Result<> enter_root(const Plan& plan, BrokerHandles& for_broker);

// For a child process of the sandbox's owner, which it leaves in the sandbox's namespaces. Each of `stale` is
// a file's mount in the sandbox with that broker: it is replaced by the file that has the name now, and
// updated. Returns a new BrokerHandles::writable.
Result<Fd> renew_file_mounts(const Plan& plan, int user_namespace, int mount_namespace,
                             std::vector<PlacedMount>& stale);

// An O_PATH descriptor. A symlink on the way is an error (ELOOP); one at the end too, unless `flags` has
// O_NOFOLLOW, which opens the symlink itself.
Result<Fd> open_without_symlinks(int folder, const std::string& path, int flags = 0);

// Renames it to NAME.displaced-RANDOM, so that nothing is lost.
bool move_aside(int folder, const std::string& name);

}  // namespace bulkhead::sandbox
