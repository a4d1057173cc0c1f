#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/text.h"

// What the front of `bulkhead serve` and its record process say to each other. They take turns: a
// RecordBatch, then a Result<BatchOutcome>. After an error, any part of the batch may have been done, and
// doing it again is harmless.
namespace bulkhead::messages {

// Only the front gives meaning to a key or a value.
struct UserRecord {
  static constexpr size_t kLongestKey = 1024;

  std::string key;
  std::string value;
  int64_t expires = 0;  // Unix seconds. Zero erases the record.

  bool within_bounds() const { return !key.empty() && key.size() <= kLongestKey && expires >= 0; }
};

struct UserChanges {
  std::string user;
  std::vector<UserRecord> records;  // No key comes twice.
};

// Its parts are done in this order.
struct RecordBatch {
  static constexpr size_t kMostClaims = 64;

  bool renews_lease = false;
  std::vector<UserChanges> changes;
  Strings releases;         // Users that this replica gives up.
  Strings claims;           // Users whose place is wanted.
  bool takes_users = true;  // Whether one of those that has no place gets one here.
  bool leaves = false;      // This replica gives up its lease.

  bool within_bounds() const { return claims.size() <= kMostClaims; }
};

struct UserPlace {
  enum class Kind { here, elsewhere, nowhere, unreadable };

  std::string user;
  Kind kind = Kind::nowhere;
  std::string detail;               // Elsewhere: that replica's link address. Unreadable: why.
  std::vector<UserRecord> records;  // Here: all that have not expired.
  Fd flow_file;                     // Here, with shared state: the user's flow state, still empty.
};

constexpr auto spellings(UserPlace::Kind) {
  return std::to_array<std::string_view>({"here", "elsewhere", "nowhere", "unreadable"});
}

struct BatchOutcome {
  // The lease had lapsed, and another replica ended it. Nothing was done, and no user is placed here.
  bool evicted = false;
  Strings other_replicas;         // After a renewal: their link addresses.
  std::vector<UserPlace> places;  // For the first claims, as many as fit a message.

  // Boost.PFR cannot count the members of a struct that has a list of descriptors.
  auto wire_fields() { return std::tie(evicted, other_replicas, places); }
};

}  // namespace bulkhead::messages
