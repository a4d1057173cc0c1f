#pragma once

#include "lib/base/fd.h"
#include "lib/sandbox/confine_self.h"
#include "lib/sandbox/plan.h"

// Loads the filters that filters_main.cc defines. All need no_new_privs.
namespace bulkhead::sandbox {

Result<> filter_calls(const Plan& plan);
Result<> filter_calls(Rights rights);

// From here on, calls that name a file or an address wait until the returned listener lets them go on.
Result<Fd> report_calls(const Plan& plan);

// Zero if a child of this process could load a filter for a file broker, and otherwise errno.
int try_listener();

}  // namespace bulkhead::sandbox
