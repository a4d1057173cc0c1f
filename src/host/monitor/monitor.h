#pragma once

#include "host/monitor/order.h"

// The privileged side of `run` and `serve`. It never reads a message: it admits the entry, forks the gate,
// and does for it the few things in requests.h. The calling process must have one thread.
namespace bulkhead::monitor {

// Serves one entry to the client on these (borrowed) descriptors. Returns the server's exit code.
// On an error, the client has been told it too.
Result<int> serve_entry(const Order& order, int input, int output);

// Gives the client this error in answer to its first request, and passes it on.
Failure explain_to_client(Error error, int input, int output);

}  // namespace bulkhead::monitor
