#pragma once

#include <chrono>
#include <string>

#include "host/state/state_settings.h"
#include "lib/base/environment.h"
#include "lib/base/process.h"
#include "lib/ipc/channel.h"

namespace bulkhead::serve {

struct RecordOrders {
  const state::Settings* shared = nullptr;  // Null for local files.
  std::string origin;
  std::string link_address;
  std::chrono::seconds lease{};
};

// Starts the process that stores the front's records, and returns once it is ready. It answers each
// RecordBatch on `front`, and ends when that closes. It has the user's authority, and reads no record's
// content.
Result<Process> start_record_process(const RecordOrders& orders, const Caller& caller, ipc::Channel front);

}  // namespace bulkhead::serve
