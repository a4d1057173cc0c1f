#pragma once

#include <string>
#include <string_view>

#include "model/events/event.h"
#include "model/policy/policy.h"

// What a user may still grant under the managed policy, and whom a refusal should name.
namespace bulkhead::managed {

bool forbids(const policy::Imposed& imposed, std::string_view weakening);
bool allows_host(const policy::Imposed& imposed, const std::string& grant);
bool allows_remote(const policy::Imposed& imposed, const std::string& remote);
bool allows_path(const policy::Imposed& imposed, std::string_view absolute, bool writes);

// Whether the grant would take effect. A path in it counts only where it is absolute.
bool allows(const policy::Imposed& imposed, const Need& need);

// `event`, with the managed policy as its rule, and with no fix of the user's. `why` completes "the managed
// policy ...".
Event as_managed(Event event, std::string_view why);

// The same if the event suggests a fix that the managed policy would undo, and else `event` as it is.
Event attributed(Event event, const policy::Imposed& imposed);

// Patterns of `hide` or `protect`, in the form in which guards match them.
Strings as_matched(Strings patterns);

}  // namespace bulkhead::managed
