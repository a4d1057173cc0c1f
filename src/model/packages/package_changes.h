#pragma once

#include <string>

#include "lib/base/text.h"
#include "lib/json/json.h"

// The lock's package records, described for the user.
namespace bulkhead::packages {

// Lines such as "~ zod 3.1.0 -> 3.2.0", safe to show. Empty when both records mean the same code.
Strings describe_changes(const Json& before, const Json& after);

// "name 1.2.3 and 97 dependencies"
std::string summarize(const Json& record);

// The version of the record's own package. Empty if the record does not tell.
std::string installed_version(const Json& record);

}  // namespace bulkhead::packages
