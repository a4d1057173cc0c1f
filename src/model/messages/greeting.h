#pragma once

#include <cerrno>
#include <cstdint>

namespace bulkhead::messages {

// The Error::code of a greeting that failed because a remote server's bridge has no token that the server
// takes.
inline constexpr int kLoginNeeded = ENOKEY;

// What the greeter (confined/greeter) learned of a server that answered.
struct Greeting {
  uint32_t tools = 0;  // How many the gate listed, which leaves out those that it withholds.
};

}  // namespace bulkhead::messages
