#pragma once

#include <optional>

#include "lib/net/socket_address.h"

// A connection to a port that nobody was granted finds no listener, and the sandbox's kernel resets it.
// A raw TCP socket in that network sees those resets, so that they can be reported.
namespace bulkhead::egress {

// Never waits. What was dialled, if a reset is queued.
std::optional<net::Endpoint> take_closed_port(int raw_socket);

}  // namespace bulkhead::egress
