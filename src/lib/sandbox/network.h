#pragma once

#include "lib/sandbox/launch.h"
#include "lib/sandbox/plan.h"

namespace bulkhead::sandbox {

// In a new network namespace: raises loopback and makes the sockets.
Result<NetworkSockets> set_up_network(const Network& network);

}  // namespace bulkhead::sandbox
