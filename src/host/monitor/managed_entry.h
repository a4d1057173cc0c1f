#pragma once

#include "host/monitor/invocation.h"
#include "host/packages/packages.h"

// The managed policy, applied to an entry on this machine. Compartment and packages::prepare() start and
// install only what has been through here.
namespace bulkhead::monitor {

// What holds for the invocation's entry. Fails, naming the file, if it may not start. Changes nothing.
Result<policy::Imposed> find_imposed(const Invocation& invocation);

// Only the installed tree shows whether `npx -p PACKAGE PROGRAM` runs that package, or a program from PATH.
Result<> check_installed(const Invocation& invocation, const packages::Prepared& package);

// The entry, narrowed by that. The lock is never shown this one, so the managed policy changes no pin.
Result<policy::Entry> bound_entry(const Invocation& invocation);

// Writes to the journal why a command did not start, and returns that.
Failure record_refusal(const Invocation& invocation, Error error);

// For a command that is about to widen `before` into the invocation's entry. Fails unless all of that would
// take effect.
Result<> check_widening(const Invocation& widened, const policy::Entry& before);

// Fails if `serve`, as it was started, has a weakening that is forbidden for an entry that `names` match.
Result<> check_serving(const policy::Policy& policy, const Strings& names,
                       const policy::ServeSettings& started_with, bool no_auth, const Caller& caller);

}  // namespace bulkhead::monitor
