#pragma once

#include <linux/capability.h>

#include <cstdint>

#include "lib/base/result.h"

namespace bulkhead::sandbox {

// Gives up every capability, and sets no_new_privs so that no program can bring one back.
Result<> drop_privileges(uint32_t kept = 0);

// Which of the kept capabilities are in force. Each is a bit, as in 1 << CAP_CHOWN.
Result<> use_capabilities(uint32_t in_force, uint32_t kept);

// A file broker keeps these, which count only within its sandbox's user namespace: to read a call's arguments
// from any process in there, and to look into folders that a server has closed.
inline constexpr uint32_t kTracing = 1U << CAP_SYS_PTRACE;
inline constexpr uint32_t kSearching = 1U << CAP_DAC_READ_SEARCH;

// Leaves the caller's terminal, session keyring and signal settings behind. All signals end up blocked.
Result<> leave_session();

}  // namespace bulkhead::sandbox
