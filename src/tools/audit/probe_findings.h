#pragma once

#include "lib/base/environment.h"
#include "tools/audit/audited_server.h"

namespace bulkhead::audit {

// Runs the server among decoys (tools/probe/probe.h), and adds what it was seen to do.
Result<> add_probe_findings(AuditedServer& audited, const Caller& caller);

}  // namespace bulkhead::audit
