#pragma once

#include <functional>
#include <string>

#include "host/serve/serve_setup.h"

namespace bulkhead::serve {

struct GateRequest {
  std::string server;
  std::string user;
  Fd input;
  Fd output;
  Strings private_files;
};

// Runs in a process of its own, until `input` ends.
using GateRunner = std::function<Result<int>(const GateRequest&)>;

// `bulkhead serve`, until SIGTERM or SIGINT. This process stays unconfined and reads nothing from the
// network. It forks the confined front, and one gate for each served name and user that the front asks for.
Result<int> supervise(const Setup& setup, const policy::JournalSettings& retention, const Caller& caller,
                      const GateRunner& run_gate);

}  // namespace bulkhead::serve
