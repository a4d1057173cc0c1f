#pragma once

#include "lib/base/environment.h"
#include "model/policy/policy.h"
#include "model/probe/probe_report.h"

// Runs a server among decoys, calls its tools, and reports what it was seen to do.
namespace bulkhead::probe {

// Whether it runs on this machine as a plain process. Remote servers and containers are never probed.
bool can_probe(const policy::Entry& entry);

// `entry` need not be one of the policy's, and nothing is pinned. It fails if the server does not start or
// lists no tools, so that silence is never taken for a clean result. The process must have one thread.
Result<Report> probe_server(const policy::Policy& policy, const policy::Entry& entry, const Caller& caller);

}  // namespace bulkhead::probe
