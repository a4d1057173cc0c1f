#pragma once

#include <functional>
#include <string>

#include "confined/gate/own_requests.h"

namespace bulkhead::gate {

// What the client told a server at the start, kept so that another process can be told the same.
struct Greeting {
  std::string initialize;  // The params of each, as JSON text. Empty if the client sent none.
  std::string log_level;

  // Call with each of the client's requests that is sent to the server.
  void note(const mcp::Message& request);
};

// Performs the handshake in the client's place, and gives `then` the answer to `initialize`. `greeting` must
// last until then.
void greet_server(OwnRequests& server, const Greeting& greeting, OwnRequests::OnAnswer then);

}  // namespace bulkhead::gate
