#pragma once

#include <functional>

#include "host/monitor/compartment.h"
#include "model/events/event.h"

namespace bulkhead::monitor {

// Runs the compartment's command to its end, with no MCP. Signals to this process go on to it.
// Pipes and sockets are handed over as they are; a terminal or a file stays outside, behind a pipe.
Result<ExitStatus> run_in_foreground(Compartment& compartment, sandbox::Streams streams,
                                     const std::function<void(const Event&)>& on_event,
                                     CallObserver::Handlers observed = {});

// `bulkhead exec`: admits the invocation, journals it, and runs it on this process's own streams.
Result<int> execute(const Invocation& invocation);

}  // namespace bulkhead::monitor
