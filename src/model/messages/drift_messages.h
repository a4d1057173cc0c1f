#pragma once

#include <string>
#include <vector>

#include "lib/base/spelling.h"

// What the confined process that parses clients' files tells the monitor (tools/clients/drift.h).
namespace bulkhead::messages {

// An entry of a client's file that is no longer as `wrap` left it.
struct DriftedEntry {
  enum class Change { added, unwrapped, swapped };
  friend constexpr auto spellings(Change /*any*/) {
    return std::to_array<std::string_view>({"added", "unwrapped", "swapped"});
  }
  static constexpr size_t kLongestName = 64;

  std::string name;  // Its beginning, as a stranger may have written it.
  Change change = Change::added;
  bool runs_bulkhead = false;

  bool within_bounds() const { return name.size() <= kLongestName; }
};

struct DriftedFile {
  // For each file, so that one file with very many entries cannot crowd out the changes of another.
  static constexpr size_t kMostEntries = 256;

  std::string path;
  std::vector<DriftedEntry> entries;

  bool within_bounds() const {
    return path.starts_with('/') && path.size() <= 4096 && entries.size() <= kMostEntries;
  }
};

struct DriftReport {
  std::string stamps;              // Of the records and then of each file, from just before each was read.
  std::vector<DriftedFile> files;  // Every file with a wrapped entry, whether or not it has changed.
};

}  // namespace bulkhead::messages
