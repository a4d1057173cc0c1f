#pragma once

#include "confined/gate/gate_process.h"
#include "confined/gate/monitor_link.h"
#include "confined/gate/peer.h"
#include "confined/gate/session_ports.h"

namespace bulkhead::gate {

// Starts the server, and runs a Session between it and the client until one of them has gone. An error is
// something that the client has not been told yet, such as why the server could not start.
Result<> drive_session(const Briefing& briefing, EventLoop& loop, Peer& client, MonitorLink& monitor,
                       JournalPort& journal);

}  // namespace bulkhead::gate
