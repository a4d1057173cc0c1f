#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/events/event.h"
#include "tools/clients/record.h"

// What has become of clients' entries since `wrap`. A client starts whatever its file says, so for an entry
// that no longer runs bulkhead this is detection only.
namespace bulkhead::clients {

enum class Standing {
  wrapped,
  unprotected,  // `wrap` has not seen its file, or left it as it is now.
  added,
  unwrapped,  // Put back as it was, but not by `unwrap`.
  swapped,    // It runs something else under the same name.
};

std::string_view name_of(Standing standing);

// An entry that was renamed or copied counts as wrapped if it is just what `wrap` wrote in one of `all`.
Standing standing_of(const Server& server, const std::optional<Record>& record,
                     const std::vector<Record>& all = {});

// Empty unless the standing is a change since `wrap`.
std::optional<Event> drift_event(const ConfigFile& file, const Server& server, Standing standing);

// For a running monitor.
class DriftWatch {
 public:
  // Each change is returned once. While no file has changed this costs a stat for each; otherwise a
  // confined child reads and parses them, because they hold tokens and may come from a stranger's repository.
  std::vector<Event> take_events(const Folders& folders);

 private:
  Strings paths_;
  std::string stamps_;
  std::vector<Event> reported_;
};

}  // namespace bulkhead::clients
