#include "model/pins/canonical.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "lib/base/hash.h"
#include "lib/toml/toml_values.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::trust {
namespace {

// Boost.JSON does not read every fraction back exactly, and such a pin would never match again.
Json stable_number(double number) {
  if (std::abs(number) < 1e15 && number == std::trunc(number)) return static_cast<int64_t>(number);
  const Json read_back = parse_json(to_json(number)).value_or(Json());
  return read_back == Json(number) ? read_back : Json(fmt::format("<number {}>", number));
}

Json canonical_at(const Json& value, std::string_view key) {
  if (const auto* object = value.if_object()) {
    std::map<std::string_view, const Json*> members;
    for (const auto& item : *object) members.emplace(item.key(), &item.value());
    JsonObject sorted;
    for (const auto& [name, item] : members) sorted.emplace(name, canonical_at(*item, name));
    return sorted;
  }
  if (const auto* array = value.if_array()) {
    const bool is_ordered =
        key == "command" || key == "prefixItems" || key == "items" || key == "default" || key == "const";
    std::multimap<std::string, Json> items;
    for (const Json& item : *array) {
      Json tidy = canonical_at(item, key);
      std::string order = is_ordered ? "" : to_json(tidy);
      items.emplace(std::move(order), std::move(tidy));
    }
    JsonArray sorted;
    for (auto& item : items) sorted.push_back(std::move(item.second));
    return sorted;
  }
  return value.is_double() ? stable_number(value.get_double()) : value;
}

// By its ends and its letters alone: the text is a server's, and is not given to a parser.
bool may_read_as_json(std::string_view text) {
  for (const std::string_view ends : {"{}", "[]", "\"\""}) {
    if (text.starts_with(ends.front()) && text.ends_with(ends.back())) return true;
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_number = end == text.data() + text.size() && text.find_first_of("0123456789") <= 1;
  return is_number || text == "true" || text == "false" || text == "null";
}

// Quoted where it could be taken for another type, or hide blanks.
std::string leaf_text(const Json& value) {
  if (!value.is_string()) return to_json(value);
  const std::string text(value.get_string());
  return text.empty() || trim(text) != text || may_read_as_json(text) ? fmt::format("\"{}\"", text) : text;
}

void append_outline(std::string& out, const std::string& path, const Json& value) {
  if (const auto* object = value.if_object(); object != nullptr && !object->empty()) {
    for (const auto& item : *object) {
      append_outline(out, path + (path.empty() ? "" : ".") + toml_text::dotted_key({std::string(item.key())}),
                     item.value());
    }
  } else if (const auto* array = value.if_array(); array != nullptr && !array->empty()) {
    for (const Json& item : *array) {
      append_outline(out,
                     item.is_structured() ? fmt::format("{}[{}]", path, &item - array->begin()) : path + "[]",
                     item);
    }
  } else {
    // Further lines of a text are marked, so that they cannot pass for other fields.
    out += fmt::format("{}{}{}\n", path, path.empty() ? "" : ": ",
                       replace_all(leaf_text(value), "\n", "\n  | "));
  }
}

}  // namespace

Json canonical(const Json& value) { return canonical_at(value, ""); }

std::string outline(const Json& value) {
  std::string out;
  if (!value.is_null()) append_outline(out, "", value);
  return out;
}

std::string short_digest(const Json& value) { return to_hex(sha256(to_json(value))).substr(0, 16); }

}  // namespace bulkhead::trust
