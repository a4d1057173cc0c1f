#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "lib/base/fd.h"
#include "lib/sandbox/plan.h"

// What a sandbox hands to the process that opens and changes files for it. See Plan::broker.
namespace bulkhead::sandbox {

// Empty if a sandbox started by this process can have one.
std::optional<std::string> why_no_broker();

// A mount of the Plan that was made, and the file at its top.
struct PlacedMount {
  Mount::Kind kind = Mount::Kind::read;
  std::string target;
  bool is_in_place = false;  // It shows the host's file of the same path.
  bool is_folder = false;
  uint64_t device = 0;
  uint64_t inode = 0;
};

// The three folders are the tops of mounts that are attached nowhere, so ".." leads out of none.
struct BrokerHandles {
  Fd listener;
  Fd writable;  // A root that holds only the `write` mounts, writable, and the guards inside them.
  Fd proc;      // The host's, read-only. Its user namespace keeps the broker from other processes' files.
  Fd changes;   // Plan::Broker::changes, if there is one.
  std::vector<Fd> namespaces;  // To be joined in this order: user, mount, and the others.
  std::vector<PlacedMount> mounts;

  auto wire_fields() { return std::tie(listener, writable, proc, changes, namespaces, mounts); }
};

// In the sandbox's first process, before it leaves the host's root.
Result<std::vector<Fd>> open_own_namespaces(const Plan& plan);

// In the broker, before it is confined. Its root becomes the sandbox's. It stays out of the PID namespace, so
// the server cannot see it.
Result<> join_sandbox(const BrokerHandles& handles);

}  // namespace bulkhead::sandbox
