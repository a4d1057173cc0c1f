#pragma once

#include "lib/ipc/channel.h"
#include "lib/net/authority.h"
#include "lib/sandbox/launch.h"

namespace bulkhead::probe {

// Answers for every host, on a probed sandbox's own sockets: it resolves each name, shows a certificate for
// it from `authority`, and says "200 {}" to each request. It passes nothing on. Before each answer it sends a
// NetworkReport (model/probe/probe_messages.h) on `reports`.
[[noreturn]] void run_mock_network(const sandbox::NetworkSockets& sockets, const net::Identity& authority,
                                   const ipc::Channel& reports);

}  // namespace bulkhead::probe
