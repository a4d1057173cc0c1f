#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/spelling.h"
#include "lib/json/json.h"

namespace bulkhead::journal {

// The first three are not tampering.
enum class FindingKind {
  torn,
  unsynced,
  retention,
  edited,
  removed,
  reordered,
  added,
  cut,
  deleted,
  head,
  ledger,
  key
};
constexpr auto spellings(FindingKind /*any*/) {
  return std::to_array<std::string_view>({"torn", "unsynced", "retention", "edited", "removed", "reordered",
                                          "added", "cut", "deleted", "head", "ledger", "key"});
}

struct Finding {
  FindingKind kind = FindingKind::edited;
  std::string launch;
  uint64_t sequence = 0;  // The first record concerned, if any.
  std::string detail;     // One sentence.

  bool is_tampering() const { return kind > FindingKind::retention; }
};

struct Verification {
  uint64_t launches = 0;
  uint64_t records = 0;
  std::vector<Finding> findings;

  bool intact() const;
};

// Checks every MAC. It reads fixed places in each line, and parses none. Safe while launches are writing.
Result<Verification> verify(const Folders& folders);
Json verification_to_json(const Verification& verification);

}  // namespace bulkhead::journal
