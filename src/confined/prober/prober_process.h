#pragma once

#include "lib/base/text.h"
#include "lib/ipc/channel.h"
#include "model/policy/policy.h"
#include "model/probe/canaries.h"
#include "model/probe/probe_paths.h"

// The confined half of `audit --probe`: the client that calls a server's tools, and the judging of what
// follows.
namespace bulkhead::probe {

// What the server's behaviour is compared with.
struct Expectations {
  const policy::Entry& entry;
  bool entry_declares;  // Whether its `hosts` and `exec` are claims, as a policy's are.
  const Canaries& canaries;
  Strings roots;
};

// Makes the requests of model/probe/probe_messages.h on `parent`, ending with Finish. Calls name paths in
// `root`. Returns the exit code.
int run_prober(const ipc::Channel& parent, const Expectations& expectations, const Root& root);

}  // namespace bulkhead::probe
