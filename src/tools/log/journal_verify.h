#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/json/json.h"

namespace bulkhead::journal {

struct Finding {
  // Tampering: "edited", "removed", "reordered", "added", "cut", "deleted", "head", "ledger", "key".
  // Not tampering: "torn", "unsynced", "retention".
  std::string kind;
  bool tampering = false;
  std::string launch;
  uint64_t sequence = 0;  // The first record concerned, if any.
  std::string detail;     // One sentence.
};

struct Verification {
  uint64_t launches = 0;
  uint64_t records = 0;
  std::vector<Finding> findings;

  bool intact() const;
};

// Safe while launches are writing.
Result<Verification> verify(const Folders& folders);
Json verification_to_json(const Verification& verification);

}  // namespace bulkhead::journal
