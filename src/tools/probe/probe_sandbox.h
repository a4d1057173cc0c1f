#pragma once

#include <memory>
#include <string>

#include "host/monitor/order.h"
#include "lib/net/authority.h"
#include "lib/sandbox/plan.h"
#include "tools/probe/decoys.h"
#include "tools/probe/trials.h"

namespace bulkhead::probe {

// A sandbox with the entry's code, and decoys for all else: none of its grants, secrets or weakenings.
struct Stage {
  sandbox::Plan plan;
  Canaries canaries;
  std::unique_ptr<Decoys> decoys;
  Strings roots;
  Root root;  // The one that calls name.
  net::Identity authority;
  Fd package_in_use;
};

Result<Stage> set_stage(const monitor::Order& order);

}  // namespace bulkhead::probe
