#pragma once

#include "lib/base/result.h"

namespace bulkhead::sandbox {

// Gives up every capability, and sets no_new_privs so that no program can bring one back.
Result<> drop_privileges();

// Leaves the caller's terminal, session keyring and signal settings behind. All signals end up blocked.
Result<> leave_session();

}  // namespace bulkhead::sandbox
