#pragma once

#include "host/serve/gate_processes.h"
#include "host/serve/serve_setup.h"

namespace bulkhead::serve {

// `bulkhead serve`, until SIGTERM or SIGINT. This process stays unconfined and reads nothing from the
// network. It starts the confined front, and one gate for each served name and user that the front asks for.
Result<int> supervise(const Setup& setup, const policy::JournalSettings& retention, const Caller& caller,
                      const GateRunner& run_gate);

}  // namespace bulkhead::serve
