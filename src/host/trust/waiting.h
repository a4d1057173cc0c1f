#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/trust/approval_kind.h"
#include "host/trust/diff.h"
#include "host/trust/questions.h"
#include "lib/base/environment.h"
#include "lib/json/json.h"
#include "model/events/need.h"

// All that waits for the user, as `approve`, `status` and the console show it.
namespace bulkhead::trust {

// Every string is safe to show.
struct Waiting {
  std::string id;  // Bound to the content: once that changes, the ID no longer exists.
  std::string server;
  bool ad_hoc = false;
  ApprovalKind kind = ApprovalKind::launch;
  std::string subject;
  std::string title;  // "tool read_file changed"
  Strings reasons;
  std::vector<DiffLine> diff;
  std::vector<Scope> scopes;  // The answers that a question takes; empty for the other kinds.
  std::optional<Need> grant;  // What a yes would add, if the question is about a grant.
  std::string action;         // For a grant, or a deed of an agent's: "connect to api.example.com".
  bool is_write = false;      // A yes makes the writes that `diff` shows.
  bool refused = false;       // The user said no. It stays withheld, and can still be accepted.
  int64_t since = 0;          // Unix milliseconds.
  Strings cut_from;           // For a passage: "tool read_file", "prompt greet" or "instructions".
  std::string user;           // For a question under `serve`: whose call it is.
};

// For the caller's policy and for ad-hoc entries; by server, launches first. Cut passages block nothing,
// so they have a list of their own (cut_passages.h).
Result<std::vector<Waiting>> list_waiting(const Caller& caller);

// Accepts exactly what list_waiting or list_cuts showed under `id`. `scope` matters to questions only.
Result<> accept(const Caller& caller, const std::string& id, Scope scope = Scope::once);
Result<> refuse(const Caller& caller, const std::string& id);

JsonObject waiting_to_json(const Waiting& waiting);

struct PinSummary {
  bool pinned = false;
  Strings tools;
  Json package;
};

// Reads the lock and changes nothing.
Result<PinSummary> pins_of(const policy::Entry& entry, const Caller& caller);

}  // namespace bulkhead::trust
