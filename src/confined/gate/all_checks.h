#pragma once

#include "confined/flow/tracker.h"
#include "confined/gate/checklist.h"
#include "confined/gate/local_browsing.h"
#include "confined/gate/session_ports.h"

namespace bulkhead::gate {

// Every check of a session, in the order in which they run. The arguments must outlive the result.
Checklists make_checklists(const PolicySnapshot& policy, const flow::Membership& membership,
                           flow::Tracker& tracker, LocalBrowsing& browsing, MonitorPort& monitor,
                           const Scheduler& scheduler);

}  // namespace bulkhead::gate
