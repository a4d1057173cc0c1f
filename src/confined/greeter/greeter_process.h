#pragma once

#include <chrono>

#include "lib/base/result.h"
#include "model/messages/greeting.h"

// The client that `wrap`, `approve` and `learn` use to start a server once. It runs confined, because what it
// reads is the server's text, even after a gate has checked it.
namespace bulkhead::greeter {

// Opens a session in either era with the gate on these non-blocking descriptors (borrowed), and lists the
// server's prompts and tools. `patience` is how long the server may take to answer `initialize`. An error is
// the first that the gate or the server gave.
Result<messages::Greeting> run_greeter(int from_gate, int to_gate, std::chrono::seconds patience);

}  // namespace bulkhead::greeter
