#pragma once

#include <optional>
#include <string>
#include <string_view>

// Why a TOML file cannot be read, in words that name the fix and quote no value.
namespace bulkhead::policy {

// `description` is what toml++ said of that line.
std::string explain_toml_error(std::string_view text, size_t line_number, std::string_view description);

// The number of a line that toml++ must not be given, since it recurses once for each dot of a key.
std::optional<size_t> find_overlong_line(std::string_view text);
inline constexpr std::string_view kOverlongLine = "the line is too long; break it up";

}  // namespace bulkhead::policy
