#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "model/policy/key_formats.h"
#include "model/policy/key_table.h"

// How a whole struct is read, printed and described from its rows, and the formats of keys that hold structs.
namespace bulkhead::policy {

template <typename T>
concept Optional = std::is_same_v<T, std::optional<typename T::value_type>>;

template <typename Key, typename Owner>
void read_key(const Key& key, Table& table, Owner& owner) {
  typename Key::Value discarded{};
  auto* found = key.place.find(owner);
  auto& target = found != nullptr ? *found : discarded;
  if constexpr (Optional<typename Key::Value>) {
    if (table.value(key.name) != nullptr) key.format.read(table, key.name, target.emplace());
  } else {
    key.format.read(table, key.name, target);
  }
}

// Only the first mistake is reported, so the order of the rows is the order of the checks.
template <typename Owner>
void read_keys(Table& table, Owner& owner) {
  constexpr const auto& kTable = kKeys<Owner>;
  if (kTable.rules.before != nullptr) kTable.rules.before(table, owner);
  for (const bool last : {false, true}) {
    kTable.each([&](const auto& key) {
      if (key.options.read_last == last) {
        read_key(key, table, owner);
      } else if (!last) {
        table.value(key.name);  // Makes the key known to finish().
      }
    });
    if (!last) table.finish();
  }
  if (kTable.rules.after != nullptr) kTable.rules.after(table, owner);
}

template <typename Key, typename Owner>
std::optional<Json> print_key(const Key& key, const Owner& owner) {
  const auto& value = key.value_in(owner);
  if constexpr (Optional<typename Key::Value>) {
    if (!value) return std::nullopt;
    return key.format.print(*value);
  } else {
    return key.format.print(value);
  }
}

// Leaves out what is unset or at its default. Locks hold this, so a new key at its default changes no lock.
template <typename Owner>
JsonObject print_keys(const Owner& owner) {
  const Owner usual{};
  JsonObject object;
  for (const bool last : {false, true}) {
    kKeys<Owner>.each([&](const auto& key) {
      if (key.options.printed_last != last) return;
      auto printed = print_key(key, owner);
      if (printed && (key.options.always_printed || printed != print_key(key, usual))) {
        object[key.name] = *std::move(printed);
      }
    });
  }
  return object;
}

template <typename Key, typename Owner>
JsonObject key_schema(const Key& key, const Owner& usual) {
  using Value = typename Key::Value;
  const Value& value = key.value_in(usual);
  JsonObject schema;
  if constexpr (Optional<Value>) {
    schema = key.format.schema(typename Value::value_type{});
  } else {
    schema = key.format.schema(value);
  }
  if constexpr (std::is_scalar_v<Value> || std::is_same_v<Value, std::string>) {
    // A zero or an empty string stands for "not set", and may not be a value that the key takes.
    const bool has_default = std::is_enum_v<Value> || std::is_same_v<Value, bool> || value != Value{};
    if (has_default && !key.options.required) schema["default"] = key.format.print(value);
  }
  schema["description"] = key.description;
  return with_keywords(std::move(schema), key.options.schema);
}

template <typename Owner>
JsonObject keys_schema() {
  const Owner usual{};
  JsonObject properties;
  JsonArray required;
  kKeys<Owner>.each([&](const auto& key) {
    properties[key.name] = key_schema(key, usual);
    if (key.options.required) required.emplace_back(key.name);
  });
  JsonObject schema{{"description", kKeys<Owner>.rules.description},
                    {"type", "object"},
                    {"additionalProperties", false},
                    {"properties", std::move(properties)}};
  if (!required.empty()) schema["required"] = std::move(required);
  return with_keywords(std::move(schema), kKeys<Owner>.rules.schema);
}

// One table, such as `limits`. A missing one is read as an empty one.
struct Nested {
  static void read(Table& table, std::string_view key, auto& target) {
    Table nested = table.table(key);
    read_keys(nested, target);
  }
  static Json print(const auto& value) { return print_keys(value); }
  template <typename Item>
  static JsonObject schema(const Item& /*value*/) {
    return keys_schema<Item>();
  }
};

// Tables under names of the user's choice, such as `tools.NAME`.
template <typename Item>
struct NamedTables {
  void (*before)(Table& all, const std::string& name) = nullptr;  // Checks one that is about to be read.
  void (*after)(const Item&, Table&) = nullptr;                   // Checks one that has been read.
  bool prints_empty = false;  // Set where a table with no keys means more than no table.

  void read(Table& table, std::string_view key, std::vector<Item>& target) const {
    Table all = table.table(key);
    for (const auto& name : all.keys()) {
      if (before != nullptr) before(all, name);
      Table one = all.table(name);
      Item& item = target.emplace_back();
      item.*kKeys<Item>.rules.name = name;
      read_keys(one, item);
      if (after != nullptr) after(item, one);
    }
  }

  Json print(const std::vector<Item>& items) const {
    JsonObject all;
    for (const Item& item : items) {
      JsonObject keys = print_keys(item);
      if (prints_empty || !keys.empty()) all[item.*kKeys<Item>.rules.name] = std::move(keys);
    }
    return all;
  }

  static JsonObject schema(const std::vector<Item>& /*items*/) {
    return {{"type", "object"}, {"additionalProperties", keys_schema<Item>()}};
  }
};

// [[key]]. No entry has one, so none is printed.
template <typename Item>
struct TableList {
  void (*after)(Table&, const Item&, const std::vector<Item>& earlier) = nullptr;

  void read(Table& table, std::string_view key, std::vector<Item>& target) const {
    for (Table& one : table.tables(key)) {
      Item item;
      read_keys(one, item);
      if (after != nullptr) after(one, item, target);
      target.push_back(std::move(item));
    }
  }

  static JsonObject schema(const std::vector<Item>& /*items*/) {
    return {{"type", "array"}, {"items", keys_schema<Item>()}};
  }
};

}  // namespace bulkhead::policy
