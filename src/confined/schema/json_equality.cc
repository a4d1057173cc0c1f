#include "confined/schema/json_equality.h"

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"

namespace bulkhead::rules {
namespace {

// Whole numbers keep their digits: a double cannot tell large ids apart.
std::string comparable_number(json::Value value) {
  const auto number = value.number();
  if (number == 0) return "0";
  if (!number || value.raw().find_first_of(".eE") == std::string_view::npos) return std::string(value.raw());
  return std::trunc(*number) == *number ? fmt::format("{:.0f}", *number) : fmt::format("{}", *number);
}

}  // namespace

std::string comparable(json::Value value) {
  if (value.is_string()) return json_quote(value.text());
  if (value.type() == json::Type::number) return comparable_number(value);
  if (!value.is_array() && !value.is_object()) return std::string(value.raw());
  Strings parts;
  for (const json::Value child : value) {
    parts.push_back(value.is_object() ? comparable(child.key()) + ':' + comparable(child)
                                      : comparable(child));
  }
  if (value.is_array()) return '[' + join(parts, ",") + ']';
  std::ranges::sort(parts);
  return '{' + join(parts, ",") + '}';
}

size_t count_characters(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace bulkhead::rules
