#pragma once

#include <string>

#include "lib/base/environment.h"

namespace bulkhead::telemetry {

// The whole life of the process that host/journal/spooler_link.h describes.
Result<int> run_spooler(const Environment& environment, std::string version);

}  // namespace bulkhead::telemetry
