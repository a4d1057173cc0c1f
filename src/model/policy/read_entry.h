#pragma once

#include <string>

#include "model/policy/policy.h"
#include "model/policy/table.h"

namespace bulkhead::policy {

// The spellings of each enumeration, in its order.
inline Strings mode_names() { return {"allow", "ask", "deny"}; }
inline Strings isolation_names() { return {"namespaces", "landlock", "container"}; }
inline Strings network_names() { return {"filtered", "unfiltered"}; }
inline Strings pinning_names() { return {"first-use", "strict"}; }
inline Strings delivery_names() { return {"swap", "plain"}; }
inline Strings flagged_results_names() { return {"warn", "hold"}; }

inline size_t isolation_index(const Entry& entry) {
  return entry.container() ? 2 : entry.local() ? static_cast<size_t>(entry.local()->isolation) : 0;
}
inline Remote remote_of(const Entry& entry) { return entry.remote() ? *entry.remote() : Remote(); }
inline Strings container_allow_of(const Entry& entry) {
  return entry.container() ? entry.container()->allow : Strings();
}

// Checks each key by itself.
Entry read_entry(const std::string& name, Table& table);

// Checks the keys against each other.
void check_entry(const Entry& entry, Table& table);

}  // namespace bulkhead::policy
