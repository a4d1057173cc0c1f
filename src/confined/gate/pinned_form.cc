#include "confined/gate/pinned_form.h"

#include <optional>

#include "model/pins/canonical.h"
#include "model/pins/rewriting.h"

namespace bulkhead::gate {
namespace {

constexpr size_t kDeepestDefinition = 64;
constexpr size_t kShortestSecret = 8;

// Empty if the lock could not hold the value exactly: it is too deep, or has half a surrogate pair.
std::optional<Json> storable(json::Value value, size_t depth) {
  if (depth > kDeepestDefinition) return std::nullopt;
  if (value.is_array()) {
    JsonArray items;
    for (const json::Value item : value) {
      auto copy = storable(item, depth + 1);
      if (!copy) return std::nullopt;
      items.push_back(*std::move(copy));
    }
    return Json(std::move(items));
  }
  if (value.is_object()) {
    JsonObject members;
    for (const json::Value item : value) {
      const auto key = storable(item.key(), depth);
      auto copy = storable(item, depth + 1);
      if (!key || !copy) return std::nullopt;
      members.emplace(key->get_string(), *std::move(copy));
    }
    return Json(std::move(members));
  }
  // One token, read as the lock's own parser will read it back.
  auto token = parse_json(value.raw());
  return token ? std::optional<Json>(*std::move(token)) : std::nullopt;
}

}  // namespace

Json pinned_form(json::Value definition, const PrivateTexts& private_texts) {
  auto value = storable(definition, 1);
  if (!value) value = JsonObject{{"as sent", visible(definition.raw())}};
  trust::rewrite_strings(*value, [&](std::string_view original) {
    std::string text(original);
    for (const auto& secret : private_texts.secrets) {
      if (secret.size() >= kShortestSecret) text = replace_all(text, secret, "<secret>");
    }
    return trust::replace_folder(text, private_texts.home, "~", true);
  });
  return trust::canonical(*value);
}

}  // namespace bulkhead::gate
