#pragma once

#include <string>

#include "lib/base/fd.h"
#include "lib/base/result.h"

// The stand-in is the server that a user of `serve` gets until they have supplied their credentials. Its one
// tool says where to do that. Then it opens the real server's session, and relays from there on.
namespace bulkhead::stand_in {

struct Invitation {
  std::string server;
  std::string url;
};

struct Pipes {
  Fd from_client;
  Fd to_client;
  Fd from_gate;
  Fd to_gate;
  Fd supplied;  // Readable once there is a gate.
};

// Returns when the client or the gate has gone.
Result<> run_stand_in(const Invitation& invitation, Pipes pipes);

}  // namespace bulkhead::stand_in
