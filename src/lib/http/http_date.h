#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "lib/http/head.h"

namespace bulkhead::http {

// Unix seconds. It reads the three forms of RFC 9110, section 5.6.7, and the looser ones of cookies.
std::optional<int64_t> parse_date(std::string_view text);

// How long a response asks its client to wait (RFC 9110, section 10.2.3), up to a year.
std::optional<std::chrono::seconds> retry_after(const Headers& headers);

}  // namespace bulkhead::http
