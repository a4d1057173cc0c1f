#pragma once

#include <cstdint>

namespace bulkhead::policy {

// [journal]
struct JournalSettings {
  uint64_t keep_days = 30;
  uint64_t max_size = uint64_t{1} << 30;
};

}  // namespace bulkhead::policy
