#pragma once

#include <cstdint>
#include <string>

#include "model/policy/policy.h"

namespace bulkhead::changes {

// Times are nanoseconds since 1970. `usage` is the store's open usage file.

// Hourly, and every minute while the store is more than half full. It costs one stat.
bool is_tidying_due(const std::string& store, int usage, const policy::UndoSettings& settings, uint64_t now);

// Removes the changes that are older than keep_days. Then, since a recorder cannot make room itself, it
// removes the oldest until the store is half empty, but none of the last day: junk must not push out what was
// just destroyed. Does nothing while another process tidies the store or undoes a change.
void tidy_store(const std::string& store, int usage, const policy::UndoSettings& settings, uint64_t now);

// The file whose lock that is.
std::string store_lock_path(const std::string& store);

}  // namespace bulkhead::changes
