#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::trust {

struct DiffLine {
  char sign;         // '-', '+', ' ', or '@' where unchanged lines are left out.
  std::string text;  // Safe to show: it has been through visible().
  bool operator==(const DiffLine&) const = default;
};

// Every changed line, with `context` unchanged lines around each.
std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after, size_t context = 3);

}  // namespace bulkhead::trust
