#pragma once

#include <chrono>

#include "host/monitor/invocation.h"
#include "model/messages/greeting.h"

namespace bulkhead::monitor {

// Starts the server behind a gate, as a client would; has a confined client list its tools and prompts, which
// pins them or makes them wait for approval; and stops it. The server's stderr goes to `errors` (borrowed),
// or nowhere if that is negative. An error says why it did not start, with the end of that output; its code
// may be messages::kLoginNeeded.
Result<messages::Greeting> greet(const Invocation& invocation, int errors = -1,
                                 std::chrono::seconds patience = std::chrono::minutes(10));

}  // namespace bulkhead::monitor
