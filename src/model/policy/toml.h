#pragma once

#include <string>
#include <string_view>

#include "model/policy/table.h"

// TOML to and from the JSON values that the rest of the module works on.
namespace bulkhead::policy {

// Dates and times, which no key takes, become null.
Result<Document> read_toml(std::string_view text, std::string_view origin);

// On one line. Tables are inline.
std::string toml_value(const Json& value);

// "a.b.c = 1", in place of "a = { b = { c = 1 } }".
std::string toml_assignment(Strings keys, const Json& value);

}  // namespace bulkhead::policy
