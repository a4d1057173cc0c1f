#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/trust/gate_records.h"
#include "tools/clients/drift.h"
#include "tools/enforced/policy_in_use.h"

// What is enforced now for one server. `status`, `audit` and the console only put this into their own form.
namespace bulkhead::enforced {

enum class Use {
  wrapped,    // A client starts it through bulkhead.
  unwrapped,  // A client starts it, or connects to it, directly.
  disabled,   // Its client has it switched off.
  unlisted,   // A gate runs that no entry of a known client's file accounts for.
  unused,     // It is only in the policy.
};
constexpr auto spellings(Use /*any*/) {
  return std::to_array<std::string_view>({"wrapped", "unwrapped", "disabled", "unlisted", "unused"});
}

// The one word for a server: its use, or the most pressing thing that is wrong with it.
enum class State {
  guarded,
  waiting,
  cannot_start,
  outdated,
  unprotected,
  added,
  unwrapped,
  swapped,
  disabled,
  unused,
};
constexpr auto spellings(State /*any*/) {
  return std::to_array<std::string_view>({"protected", "waiting", "cannot-start", "outdated", "unprotected",
                                          "added", "unwrapped", "swapped", "disabled", "unused"});
}

// Why a grant is in force, or why it is not.
enum class Hold {
  approved,
  session,  // The user gave it to a running server, and it is in no file.
  kept,     // The policy file no longer gives it, but a running gate has not taken that up.
  // The others are in the policy file, and not in force.
  waiting,
  refused,
  not_taken_up,
  managed,  // The managed policy takes it away, or all but a part of it.
};
constexpr auto spellings(Hold /*any*/) {
  return std::to_array<std::string_view>(
      {"approved", "session", "kept", "waiting", "refused", "not-taken-up", "managed"});
}

struct Grant {
  Need need;
  Hold hold = Hold::approved;

  bool is_in_force() const { return hold <= Hold::kept; }
  bool is_in_file() const { return hold != Hold::session && hold != Hold::kept; }
};

// Something about a server that its user should know. Both strings are safe to show.
struct Note {
  enum class Kind {
    gone,          // Its client names a bulkhead or a policy entry that does not exist.
    cannot_start,  // Nor could a second one, if it is running.
    drift,         // Its client's entry has changed since `wrap`.
    unwrapped,
    edit_waits,
    edit_refused,
    edit_not_taken_up,
    withheld,
    passages_cut,
    question,
    upgrade,
    no_broker,  // Its files are guarded by mounts alone.
    managed,    // What the managed policy imposes on it.
  };
  friend constexpr auto spellings(Kind /*any*/) {
    return std::to_array<std::string_view>({"gone", "cannot-start", "drift", "unwrapped", "edit-waits",
                                            "edit-refused", "edit-not-taken-up", "withheld", "passages-cut",
                                            "question", "upgrade", "no-broker", "managed"});
  }

  Kind kind = Kind::cannot_start;
  std::string text;
  std::string fix;
};

// One entry of a client, or an entry of a policy that no client has.
struct Server {
  std::string id;    // Differs between clients and projects, and stays the same from one look to the next.
  std::string name;  // Safe to show.
  Use use = Use::unused;

  std::optional<clients::ConfigFile> file;
  std::optional<clients::Server> written;
  clients::Standing standing = clients::Standing::wrapped;

  // Null if it does not run through bulkhead, and has no entry left over from when it did.
  std::shared_ptr<const PolicyInUse> policy;
  std::string entry_name;
  bool ad_hoc = false;  // Its grants are on its command line.

  std::optional<policy::Entry> in_file;  // What the policy, or the command line, says.
  // What its running gates have, or else what is approved of `in_file`. Where the two differ, tokens are
  // hidden in this one. For an unwrapped server, only what it runs.
  std::optional<policy::Entry> in_force;
  std::vector<policy::Flow> flows;  // Likewise: those that its gate applies to calls of it.
  std::vector<Grant> grants;

  std::optional<trust::Pins> pins;
  std::vector<trust::GateRecord> gates;
  size_t unanswered = 0;  // Decisions that hold something up.
  Strings withheld;       // Tools that the model does not get. Safe to show.
  std::vector<Note> notes;
  std::optional<bool> undo;  // Whether its changes are kept. Empty unless its sandbox has a write grant.

  bool is_behind_bulkhead() const { return use == Use::wrapped || use == Use::unlisted; }
  bool is_running() const { return !gates.empty(); }
  bool has_note(Note::Kind kind) const;
  bool has_held_edit() const;  // Whether the file has an edit that is not in force.
  State state() const;

  std::string project() const;  // Empty if it is used in all.
  bool is_pinned() const { return pins && !pins->launches.empty(); }
  Strings pinned_tools() const;
  Json pinned_package() const;
};

// The paths, hosts, ports and programs that the entry lists.
std::vector<Need> grants_of(const policy::Entry& entry);

std::string_view explain(State state);  // A sentence.
std::string_view explain(Hold hold);    // A few words.

// "since 2026-01-31 12:00 UTC, for claude-code in ~/shop"
std::string describe(const trust::GateRecord& gate, const Caller& caller);

// The members that every JSON report has for a server: how it is used, whether it runs, and what is in force.
void add_to_json(const Server& server, JsonObject& json);

}  // namespace bulkhead::enforced
