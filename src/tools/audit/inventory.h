#pragma once

#include <vector>

#include "lib/base/environment.h"
#include "tools/audit/audited_server.h"

namespace bulkhead::audit {

struct Inventory {
  std::vector<AuditedServer> servers;
  Strings files;
  Strings problems;
};

// The servers in the named files or, with none, in every client's files and the caller's policy.
// A named file that cannot be read is an error; a found one is a problem.
Result<Inventory> take_inventory(const Strings& files, const Caller& caller);

}  // namespace bulkhead::audit
