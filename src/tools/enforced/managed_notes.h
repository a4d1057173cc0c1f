#pragma once

#include "tools/enforced/enforced_server.h"

namespace bulkhead::enforced {

// Notes what the managed policy imposes on the server, or that it keeps it from starting. Takes out of
// `in_force` and `grants` what that policy takes away.
void note_managed(Server& server);

}  // namespace bulkhead::enforced
