#pragma once

#include <memory>
#include <string>
#include <utility>

#include "confined/gate/check.h"
#include "confined/gate/session_ports.h"
#include "model/policy/policy.h"

// The checks that apply an entry's permissions.
namespace bulkhead::gate {

// Only the specification's methods, each from the side that may send it, and those in `methods`.
std::unique_ptr<Check> make_method_check(Sender sender);

// The `mode` of tools, prompts and resources: for requests, and to leave what is denied out of lists.
std::unique_ptr<Check> make_mode_check();
std::unique_ptr<Check> make_denied_listing_check();

// Sampling and elicitation: their modes, no other server's context, and the server's name on its questions.
std::unique_ptr<Check> make_client_feature_check();

// Cuts the client's roots down to the granted folders.
std::unique_ptr<Check> make_roots_check();

// limits.calls_per_minute.
std::unique_ptr<Check> make_rate_check(const Scheduler& scheduler);

// Refuses a call that names a protected file, for the cases that no mount can cover.
std::unique_ptr<Check> make_protected_file_check();

// The fix for a refusal that only an edit of the policy lifts.
using EntryEdit = fix::EditEntry::Edit;
inline Fix edit_policy_fix(const policy::Entry& entry, EntryEdit edit, std::string key = {}) {
  return fix::EditEntry{entry.name, entry.ad_hoc, edit, std::move(key)};
}

}  // namespace bulkhead::gate
