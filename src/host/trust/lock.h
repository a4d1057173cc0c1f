#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/json/json.h"
#include "model/events/fix.h"
#include "model/policy/policy.h"

// The lock file as plain data. Paths in it start with "~" or "${workspace}" where they can.
namespace bulkhead::trust {

// What may start.
struct PinnedLaunch {
  Json entry;                               // With the policy's keys, and anything like a token hidden.
  std::map<std::string, Strings> links;     // A grant as written -> where its symlinks lead.
  std::map<std::string, std::string> code;  // Path -> digest.
  Json package;
  bool operator==(const PinnedLaunch&) const = default;
};

// How bulkhead names itself when `wrap` or `approve` lists a server's definitions. It only stands in for
// real clients: it gets no first use after theirs, and its wordings give way to theirs.
inline constexpr std::string_view kOwnClient = "bulkhead []";

// One approved wording of a tool, a prompt or the instructions, and where it was first seen.
struct Variant {
  Json definition;
  std::string client;
  std::string folder;
  Strings accepted_findings;
  // It had suspect passages when it was pinned, or was not fully scanned. Any other wording arrives whole for
  // as long as it is pinned, whatever a later scanner suspects in it.
  bool may_be_cut = false;
  bool operator==(const Variant&) const = default;
};

struct Pins {
  // One for a policy entry. An ad-hoc name may be typed with other grants in each project, so it has several.
  std::vector<PinnedLaunch> launches;
  std::map<std::string, Strings> listed;  // Client -> the kinds whose first use is over.
  std::map<std::string, std::map<std::string, std::vector<Variant>>> definitions;  // By kind, then name.
  std::map<std::string, Strings> restored;  // The key of a passage -> the findings that the user accepted.
  bool operator==(const Pins&) const = default;
};

// Whose pins.
struct Owner {
  std::string name;
  bool ad_hoc = false;
};

inline Owner owner_of(const policy::Entry& entry) { return {entry.name, entry.ad_hoc}; }
bool has_shared_pins(const Owner& owner, const Caller& caller);

// The file that changes with the pins: the lock, or with shared state their stamp (lib/store/stored.h).
std::string lock_path_of(const Owner& owner, const Caller& caller);

// "bulkhead approve SERVER", with --policy if the caller needed it.
fix::Approve approval_of(const std::string& server, const Caller& caller);

Result<Pins> read_pins(const Owner& owner, const Caller& caller);

// The lock of the caller's policy, read once, for looking at many entries.
class LockContents {
 public:
  explicit LockContents(const Caller& caller) : caller_(caller) {}
  Result<Pins> pins_of(const Owner& owner) const;  // An ad-hoc owner has a file of its own.

 private:
  const Caller& caller_;
  mutable std::optional<Result<JsonObject>> lock_;  // Read when it is first needed.
};

// Calls `change` on the pins as they are, and if it alters them, again under the lock. So the usual launch,
// which alters nothing, waits for nobody and works with a read-only lock.
Result<> update_pins(const Owner& owner, const Caller& caller, const std::function<Result<>(Pins&)>& change);

// After a failure that came from an outage of the shared state: has lock_path_of() change once that is over.
void review_again_after_outage(const Owner& owner, const Caller& caller);

// Whether update_pins failed only because the lock may not be written, as in a read-only checkout.
bool is_read_only_lock(const Result<>& updated);

Json pins_to_json(const Pins& pins);
Pins pins_from_json(const Json& json);
Json launch_to_json(const PinnedLaunch& launch);
PinnedLaunch launch_from_json(const Json& json);
Json variant_to_json(const Variant& variant);
Variant variant_from_json(const Json& json);

}  // namespace bulkhead::trust
