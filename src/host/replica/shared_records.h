#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "host/replica/record_store.h"
#include "host/state/state_settings.h"

namespace bulkhead::serve {

// The records of all replicas, in PostgreSQL. A value is sealed, and a user or a key appears only as a keyed
// digest. `address` is this replica's link. It does not connect yet.
Result<std::unique_ptr<RecordStore>> open_shared_records(const state::Settings& settings,
                                                         const Caller& caller, std::string address,
                                                         std::chrono::seconds lease);

}  // namespace bulkhead::serve
