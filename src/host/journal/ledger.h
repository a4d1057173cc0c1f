#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "host/journal/journal_paths.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

// The signed list of launches. Without it, a launch could vanish unnoticed together with its head.
namespace bulkhead::journal {

// Each derives its key from the one on disk, and leaves no copy of that in memory for a fork to inherit.
Result<Hmac> launch_key(const Layout& layout, std::string_view launch);

// Makes the folders, the key and the first ledger, where they are missing.
Result<> set_up(const Layout& layout);

struct Ledger {
  struct Entry {
    int64_t listed = 0;
    // Once retention has taken the start of a launch: the first record kept, and the tag before it.
    uint64_t from = 1;
    std::string after;
  };

  std::map<std::string, Entry> launches;
  Strings retiring;      // Struck off, though their files may not all be gone yet.
  uint64_t retired = 0;  // Launches that retention has ever removed.
  int64_t tidied = 0;
  int64_t damaged = 0;  // When a missing or altered ledger had to be replaced.
};

// A missing or altered ledger reads as an empty one that is `damaged` now.
Result<Ledger> read_ledger(const Layout& layout);
Result<> write_ledger(const Layout& layout, const Ledger& ledger);

}  // namespace bulkhead::journal
