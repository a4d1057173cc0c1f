#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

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

// Borrowed, and bound inside the sandbox's network namespace, where every IPv4 address is local.
struct Sockets {
  std::vector<int> listeners;  // TCP, on the wildcard address.
  int dns = -1;                // UDP, on the address that the sandbox's resolv.conf names.
  int resets = -1;             // Optional: raw TCP, on which refused ports are seen.
};

// A self-confined fork that reports its decisions on `events` (model/events/event.h). It runs until it is
// dropped.
Result<Process> start(const Prepared& prepared, const Sockets& sockets, int events);

}  // namespace bulkhead::egress
