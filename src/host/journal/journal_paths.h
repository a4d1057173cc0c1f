#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/environment.h"

namespace bulkhead::journal {

// One file of a launch's records.
struct Segment {
  std::string launch;
  uint64_t first = 0;  // The sequence number that it starts with.
  std::string path;
  uint64_t size = 0;
  int64_t changed = 0;  // Unix milliseconds, from ctime, which nobody can set back.
};

// Where the journal's files are. The records are apart from all that vouches for them.
struct Layout {
  explicit Layout(const Folders& folders);

  std::string key() const;
  std::string ledger() const;
  std::string head(std::string_view launch) const;
  std::string segment(std::string_view launch, uint64_t first) const;

  std::optional<Segment> find_segment(std::string_view file_name) const;
  Result<std::vector<Segment>> segments() const;  // By launch, then in order.
  Result<std::vector<std::string>> launches_with_heads() const;

  std::string records;
  std::string heads;
};

// Differs after each restart of the machine. Empty if the kernel does not say.
std::string boot_id();

}  // namespace bulkhead::journal
