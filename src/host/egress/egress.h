#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "confined/egress/egress_process.h"
#include "host/secrets/credentials.h"
#include "lib/base/environment.h"
#include "lib/base/process.h"
#include "model/policy/policy.h"

// A sandbox's only way to the network. In the monitor: prepare(), launch the sandbox with what that asks
// for, then start() with the sockets that were bound inside it.
namespace bulkhead::egress {

struct Setup;

struct Prepared {
  bool wanted = false;  // False for an unfiltered network and for the tiers without a network namespace.
  std::vector<uint16_t> ports;                   // A TCP listener for each. DNS is wanted even with none.
  std::map<std::string, std::string> variables;  // CA settings, which override the caller's.
  std::map<std::string, std::string> files;      // Path in the sandbox -> bytes.
  std::shared_ptr<const Setup> setup;
};

// One Prepared may serve many sandboxes. Refuses what the entry's tier cannot enforce.
Result<Prepared> prepare(const policy::Entry& entry, const secrets::Credentials& credentials,
                         const Caller& caller);

// Starts the confined egress, which sends Event packets on `events` and runs until it is dropped. It ignores
// the terminal's signals, since the server may need its network to shut down.
Result<Process> start(const Prepared& prepared, const Sockets& sockets, int events);

}  // namespace bulkhead::egress
