#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/egress/egress.h"
#include "lib/sandbox/plan.h"
#include "model/policy/policy.h"

namespace bulkhead::monitor {

// What bulkhead itself gives an agent, beside its entry. None of it is pinned.
struct AgentAdditions {
  // Its paths, hosts, ports, variables and secrets are added to the entry's. A variable or a secret of the
  // entry's own wins over one of the same name.
  policy::Entry grants;

  policy::Entry from_flags;  // Those of the grants that the user gave on the command line.

  // These three are as in plan::Launch.
  std::vector<sandbox::Mount> mounts;
  std::map<std::string, std::string> files;
  std::map<std::string, std::string> variables;
  Strings first_in_path;

  egress::AgentNetwork network;

  policy::Entry added_to(policy::Entry entry) const;
};

}  // namespace bulkhead::monitor
