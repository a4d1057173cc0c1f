#pragma once

#include <cstdint>

namespace bulkhead::serve {

// For /metrics.
struct ReplicaCounts {
  uint64_t users = 0;
  uint64_t forwarded = 0;
  uint64_t writes = 0;
  uint64_t failures = 0;
};

}  // namespace bulkhead::serve
