#pragma once

#include <cstdint>
#include <map>

#include "lib/json/document.h"

namespace bulkhead::serve {

// The request ids of one legacy session. A client that counts upwards takes constant memory.
class UsedIds {
 public:
  bool add(json::Value id);  // False if it was there.
  bool is_full() const { return runs_.size() >= 100'000; }

 private:
  std::map<int64_t, int64_t> runs_;  // First to last. Ids that are not integers are hashed.
};

}  // namespace bulkhead::serve
