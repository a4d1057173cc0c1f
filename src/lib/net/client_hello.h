#pragma once

#include <string>

#include "lib/net/stream.h"

namespace bulkhead::net {

// These look at how a client opens a plain stream, and leave all its bytes to be read again.

// Fails if the client closes before it has sent anything.
Result<bool> opens_with_tls(Stream& stream, Deadline deadline);

// The name in the ClientHello, as it was sent; empty if there is none.
Result<std::string> peek_server_name(Stream& stream, Deadline deadline);

}  // namespace bulkhead::net
