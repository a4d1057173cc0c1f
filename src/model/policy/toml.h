#pragma once

#include <string>
#include <string_view>

#include "model/policy/table.h"

// TOML as the JSON values that the rest of the module works on.
namespace bulkhead::policy {

// Dates and times, which no key takes, become null.
Result<Document> read_toml(std::string_view text, std::string_view origin);

}  // namespace bulkhead::policy
