#pragma once

#include <cstdint>
#include <string_view>

#include "cli/command.h"

namespace bulkhead::cli {

// "90s", "15m", "2h" or "7d" ago; or a date or time, in UTC as bulkhead prints it. In milliseconds; zero if
// not given.
Result<int64_t> time_option(const Arguments& arguments, std::string_view option);

Result<uint64_t> count_option(const Arguments& arguments, std::string_view option, uint64_t otherwise);

}  // namespace bulkhead::cli
