#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace bulkhead::policy {

// "512MiB", "1.5 GB", "64k". KB, MB, GB and TB are powers of 1000; the other units, of 1024.
std::optional<uint64_t> parse_size(std::string_view text);

// In the largest binary unit that divides it.
std::string format_size(uint64_t bytes);

}  // namespace bulkhead::policy
