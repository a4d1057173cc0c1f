#pragma once

#include <cstdint>

namespace bulkhead::messages {

// What the greeter (confined/greeter) learned of a server that answered.
struct Greeting {
  uint32_t tools = 0;  // How many the gate listed, which leaves out those that it withholds.
};

}  // namespace bulkhead::messages
