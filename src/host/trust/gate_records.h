#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/base/fd.h"
#include "lib/base/spelling.h"
#include "lib/json/json.h"
#include "model/events/need.h"
#include "model/policy/policy.h"

// What running gates enforce, and why the last start of an entry failed. Monitors write these records in the
// state folder, and `status`, `audit` and the console read them. No decision of a gate rests on them.
namespace bulkhead::trust {

// Why a gate does not enforce what the policy file says.
enum class Lag { none, edit_waits, edit_unusable, halted };
constexpr auto spellings(Lag /*any*/) {
  return std::to_array<std::string_view>({"none", "edit_waits", "edit_unusable", "halted"});
}

struct GateRecord {
  std::string launch;  // As in the journal.
  int64_t pid = 0;     // The monitor's. Only for showing.
  int64_t since = 0;   // Unix milliseconds.
  std::string policy_file;
  std::string workspace;
  std::string client;  // The name that the client gave, once the server has answered it. Safe to show.
  std::string user;    // Under `serve`.
  std::string name;
  bool ad_hoc = false;
  Json entry;  // As pinned_entry() prints it, so with tokens hidden. Without `session_grants`.
  std::vector<Need> session_grants;
  std::vector<policy::Flow> flows;
  Lag lag = Lag::none;
  std::string lag_reason;      // Safe to show.
  std::string why_unbrokered;  // Empty if its sandbox can have a file broker.
  bool operator==(const GateRecord&) const = default;
};

// Keeps one gate's record in its file. A record counts only while its file is locked, and the kernel lifts
// the lock however the monitor ends, so a record cannot outlive its gate.
class PublishedGate {
 public:
  explicit PublishedGate(const Folders& folders) : folders_(folders) {}
  PublishedGate(const PublishedGate&) = delete;
  PublishedGate& operator=(const PublishedGate&) = delete;
  ~PublishedGate();

  // The first call also removes the files of gates that were killed.
  Result<> publish(const GateRecord& record);

 private:
  const Folders& folders_;
  GateRecord published_;
  Fd file_;
};

// Oldest first. A record that cannot be read, as one of a newer bulkhead, is an error.
std::vector<Result<GateRecord>> running_gates(const Folders& folders);

struct FailedStart {
  int64_t time = 0;
  std::string reason;  // Safe to show.
};

Result<> note_failed_start(const policy::Entry& entry, const Caller& caller, std::string_view reason);
void forget_failed_start(const policy::Entry& entry, const Caller& caller);
Result<> forget_failed_starts(const Folders& folders);

// Empty if the entry has been edited since.
std::optional<FailedStart> last_failed_start(const policy::Entry& entry, const Caller& caller);

}  // namespace bulkhead::trust
