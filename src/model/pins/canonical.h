#pragma once

#include <string>
#include <string_view>

#include "lib/json/json.h"

namespace bulkhead::trust {

// One form for values that differ only in the order of keys or lists. It reads back from a file as it is.
// Lists whose order is their meaning (a command, a tuple's schemas, a default value) keep it.
Json canonical(const Json& value);

// A line for each leaf, "inputSchema.properties.path.type: string", for people to read and for diff_lines.
std::string outline(const Json& value);

// Sixteen hex digits that stand for the value.
std::string short_digest(const Json& value);

}  // namespace bulkhead::trust
