#include "model/policy/toml.h"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <utility>
#include <vector>

#include "model/policy/toml_errors.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kDeepestKey = 16;

Json convert(const toml::node& node, Strings& path, Document& document);

Json convert_child(const toml::node& node, std::string key, size_t line, Strings& path, Document& document) {
  path.push_back(std::move(key));
  document.lines.emplace(path, line);
  Json value = path.size() > kDeepestKey ? Json() : convert(node, path, document);
  path.pop_back();
  return value;
}

// toml++ sorts keys. This restores the order of the file.
JsonObject convert_table(const toml::table& table, Strings& path, Document& document) {
  std::vector<std::pair<const toml::key*, const toml::node*>> members;
  for (const auto& [key, node] : table) members.emplace_back(&key, &node);
  std::ranges::sort(members, [](const auto& left, const auto& right) {
    return left.first->source().begin < right.first->source().begin;
  });
  JsonObject object;
  for (const auto& [key, node] : members) {
    object[key->str()] =
        convert_child(*node, std::string(key->str()), key->source().begin.line, path, document);
  }
  return object;
}

Json convert(const toml::node& node, Strings& path, Document& document) {
  if (const auto* table = node.as_table()) return convert_table(*table, path, document);
  if (const auto* array = node.as_array()) {
    JsonArray items;
    for (const auto& item : *array) {
      items.push_back(
          convert_child(item, std::to_string(items.size()), item.source().begin.line, path, document));
    }
    return items;
  }
  if (const auto* text = node.as_string()) return Json(std::string_view(text->get()));
  if (const auto* integer = node.as_integer()) return Json(integer->get());
  if (const auto* real = node.as_floating_point(); real != nullptr && std::isfinite(real->get())) {
    return Json(real->get());
  }
  if (const auto* boolean = node.as_boolean()) return Json(boolean->get());
  return {};
}

bool is_bare_key(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  });
}

std::string toml_string(std::string_view text) { return replace_all(json_quote(text), "\x7f", "\\u007f"); }

}  // namespace

Result<Document> read_toml(std::string_view text, std::string_view origin) {
  if (const auto line = find_overlong_line(text))
    return fail_usage("{}:{}: {}", origin, *line, kOverlongLine);
  if (trim(text).starts_with('{')) {
    return fail_usage(
        "{}:1: this is JSON, and a policy is TOML; `bulkhead wrap FILE` converts a client's file", origin);
  }
  const toml::parse_result parsed = toml::parse(text);
  if (!parsed) {
    const size_t line = parsed.error().source().begin.line;
    return fail_usage("{}:{}: {}", origin, line,
                      explain_toml_error(text, line, parsed.error().description()));
  }
  Document document{.origin = std::string(origin)};
  Strings path;
  document.root = convert_table(parsed.table(), path, document);
  return document;
}

std::string dotted_key(const Strings& keys) {
  Strings spelled;
  for (const auto& key : keys) spelled.push_back(is_bare_key(key) ? key : toml_string(key));
  return join(spelled, ".");
}

std::string toml_value(const Json& value) {
  Strings parts;
  if (const auto* array = value.if_array()) {
    for (const auto& item : *array) parts.push_back(toml_value(item));
    return fmt::format("[{}]", join(parts, ", "));
  }
  if (const auto* object = value.if_object()) {
    for (const auto& [key, item] : *object) {
      parts.push_back(fmt::format("{} = {}", dotted_key({std::string(key)}), toml_value(item)));
    }
    return parts.empty() ? "{}" : fmt::format("{{ {} }}", join(parts, ", "));
  }
  return value.is_string() ? toml_string(value.get_string()) : to_json(value);
}

std::string toml_assignment(Strings keys, const Json& value) {
  if (const auto* object = value.if_object(); object != nullptr && object->size() == 1) {
    keys.emplace_back(object->begin()->key());
    return toml_assignment(std::move(keys), object->begin()->value());
  }
  return fmt::format("{} = {}", dotted_key(keys), toml_value(value));
}

}  // namespace bulkhead::policy
