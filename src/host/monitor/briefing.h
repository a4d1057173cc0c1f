#pragma once

#include "confined/gate/gate_process.h"
#include "host/monitor/compartment.h"

namespace bulkhead::monitor {

// Settles all that the gate needs and cannot look up, and joins the client's session.
Result<gate::Briefing> brief(const Compartment& compartment);

}  // namespace bulkhead::monitor
