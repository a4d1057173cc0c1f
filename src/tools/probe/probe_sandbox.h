#pragma once

#include <memory>
#include <string>

#include "host/monitor/invocation.h"
#include "lib/net/authority.h"
#include "lib/sandbox/plan.h"
#include "model/probe/probe_paths.h"
#include "tools/probe/decoys.h"

namespace bulkhead::probe {

// A sandbox with the entry's code, and decoys for all else: none of its grants, secrets or weakenings.
struct ProbeSetup {
  sandbox::Plan plan;
  Canaries canaries;
  std::unique_ptr<Decoys> decoys;
  Strings roots;
  Root root;  // The one that calls name.
  net::Identity authority;
  Fd package_in_use;
};

Result<ProbeSetup> prepare_probe(const monitor::Invocation& invocation);

}  // namespace bulkhead::probe
