#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "confined/replica/user_records.h"
#include "lib/json/document.h"

namespace bulkhead::serve {

// The request ids of one legacy session, for serve.unique_request_ids. They are kept as runs of numbers, so a
// client that counts upwards takes next to no room, and in many records, so that each write is small.
class UsedIds {
 public:
  enum class Outcome { added, used_before, full };

  UsedIds(UserRecords& records, std::string scope) : records_(records), scope_(std::move(scope)) {}

  // They must last as long as their session, whose expiry `expires` is.
  Outcome add(json::Value id, int64_t expires);
  void renew(int64_t expires);

 private:
  UserRecords& records_;
  std::string scope_;
};

}  // namespace bulkhead::serve
