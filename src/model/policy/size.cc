#include "model/policy/size.h"

#include <array>
#include <charconv>

#include "lib/base/text.h"

namespace bulkhead::policy {

std::optional<uint64_t> parse_size(std::string_view text) {
  long double amount = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount, std::chars_format::fixed);
  if (error != std::errc()) return std::nullopt;
  const std::string unit = ascii_lower(trim({end, text.end()}));
  if (!unit.empty() && unit != "b") {
    const size_t power = std::string_view("kmgt").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "ib" && rest != "b"))
      return std::nullopt;
    for (size_t i = 0; i <= power; ++i) amount *= rest == "b" ? 1000 : 1024;
  }
  if (!(amount >= 1 && amount <= static_cast<long double>(INT64_MAX))) return std::nullopt;
  return static_cast<uint64_t>(amount);
}

std::string format_size(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, kUnits.at(unit));
}

}  // namespace bulkhead::policy
