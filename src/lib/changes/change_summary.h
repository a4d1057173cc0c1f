#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lib/base/spelling.h"
#include "lib/base/text.h"

// What a recorder (change_recorder.h) is told, and what it tells.
namespace bulkhead::changes {

// A call that was under way, as the journal numbers it.
struct Cause {
  int64_t call = 0;
  std::string tool;
  bool operator==(const Cause&) const = default;
};

struct Allowance {
  uint64_t most_bytes = 0;  // Of the whole store.
  Strings skipped;          // Names of folders, with "*" and "?", whose contents are not recorded.
  Strings roots;            // The recorded trees. Only the names below a root can be skipped.
};

// A file that was changed although its old content could not be kept.
struct NotKept {
  enum class Why { too_large, store_full, unreadable, write_failed, skipped };
  friend constexpr auto spellings(Why /*any*/) {
    return std::to_array<std::string_view>(
        {"too-large", "store-full", "unreadable", "write-failed", "skipped"});
  }

  std::string path;
  Why why = Why::too_large;
};

// The changes between two seals.
struct Sealed {
  uint64_t number = 0;            // From 1, within the recorder's folder.
  std::vector<Cause> causes;      // None outside any call. With several, any of them may have made a change.
  uint64_t paths = 0;             // How many differ from before.
  uint64_t lost = 0;              // How many of those could not be kept.
  std::vector<NotKept> not_kept;  // The first few of them.
};

}  // namespace bulkhead::changes
