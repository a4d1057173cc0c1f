#pragma once

#include <map>
#include <string>

#include "lib/base/process.h"
#include "model/policy/policy.h"

namespace bulkhead::container {

struct Running {
  // When this closes, also by the death of this process, the container is removed: killing the engine's
  // command alone would leave it running.
  Fd removal_pipe;
  Process process;  // The engine's command, which passes SIGTERM on and exits as the server does.
};

// Hardens and starts the entry's command, which must have been expanded. The engine's command gets the
// caller's variables, the entry's `env` and `variables`; the container gets only those that `-e` names.
// `streams` gives the three standard streams; its other members are ignored.
Result<Running> start(const policy::Entry& entry, const Caller& caller,
                      const std::map<std::string, std::string, std::less<>>& variables, Program streams);

}  // namespace bulkhead::container
