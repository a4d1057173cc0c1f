#pragma once

#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/changes/change_summary.h"
#include "model/protection/protection.h"

// What a file broker tells the monitor about files. Paths are absolute and resolved, and a server chose them.
namespace bulkhead::broker {

struct FileRefusal {
  enum class Act { read, change };
  friend constexpr auto spellings(Act /*any*/) { return std::to_array<std::string_view>({"read", "change"}); }

  Act act = Act::read;
  std::string path;  // The guarded one, which may lie inside a folder that was to be renamed.
  plan::Standing::Level level = plan::Standing::Level::read_only;
  // As plan::Standing has it. Empty where no `unprotect` would help, as for bulkhead's own files.
  std::string pattern;
  // Git was updating its work tree. It was told that the change succeeded, so that it finishes the rest.
  bool is_checkout = false;
  // The server was told that it succeeded, as for a HeldWrite that then proved too large to ask about.
  bool seemed_to_succeed = false;
  // Git believes that the file is gone. Of several refusals for a path, the last one counts.
  bool is_removal = false;

  bool within_bounds() const { return path.size() <= PATH_MAX && pattern.size() <= PATH_MAX; }
};

// A change to a protected file that the server believes it has made. It is made only if the user agrees.
struct HeldWrite {
  static constexpr size_t kLargest = 256 << 10;
  static constexpr size_t kMostInCall = 32;

  std::string path;                    // Folders on the way may be missing.
  std::optional<std::string> content;  // None to delete the file.
  uint32_t mode = 0;
  std::string pattern;
  bool is_checkout = false;

  bool within_bounds() const {
    return path.size() <= PATH_MAX && pattern.size() <= PATH_MAX && mode <= 0777 &&
           (!content || content->size() <= kLargest);
  }
};

struct FileReport {
  std::vector<FileRefusal> refusals;  // Each path once in a call, and a bounded number.
  std::vector<HeldWrite> held;        // Only where the entry asks, and only from within a call.
  std::vector<changes::Sealed> sealed;

  bool empty() const { return refusals.empty() && held.empty() && sealed.empty(); }
};

}  // namespace bulkhead::broker
