#pragma once

#include <string>

#include "confined/gate/peer.h"

namespace bulkhead::gate {

// Answers the client in place of a server that cannot run, so that it can show `reason` rather than a closed
// connection. Returns once the handshake has been answered, or the client has left or fallen silent.
void answer_with_error(EventLoop& loop, Peer& client, const std::string& reason);

// Returns once the client has taken all that was sent, or has stopped taking it.
void flush_to(EventLoop& loop, Peer& client);

}  // namespace bulkhead::gate
