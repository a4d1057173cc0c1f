#include "confined/schema/references.h"

#include <set>
#include <vector>

#include "lib/base/text.h"
#include "lib/net/url.h"

namespace bulkhead::rules {
namespace {

json::Value find_element(json::Value array, std::string_view index, int64_t& budget) {
  int64_t remaining = parse_integer(index).value_or(-1);
  for (const json::Value element : array) {
    if (--budget < 0) break;
    if (remaining-- == 0) return element;
  }
  return {};
}

json::Value follow_pointer(json::Value value, std::string_view pointer, int64_t& budget) {
  for (const std::string_view token : split(pointer.substr(1), '/')) {
    const std::string name = replace_all(replace_all(token, "~1", "/"), "~0", "~");
    value = value.is_array() ? find_element(value, name, budget) : find_member(value, name, budget);
  }
  return value;
}

json::Value find_labelled(json::Value value, std::string_view keyword, std::string_view label,
                          int64_t& budget) {
  if (const json::Value own = find_member(value, keyword, budget); own.is_string()) {
    budget -= static_cast<int64_t>(own.raw().size() / 16);
    if (own.equals(label)) return value;
  }
  for (const json::Value child : value) {
    if (--budget < 0) break;
    if (const json::Value found = find_labelled(child, keyword, label, budget)) return found;
  }
  return {};
}

}  // namespace

json::Value find_member(json::Value object, std::string_view key, int64_t& budget) {
  if (!object.is_object()) return {};
  for (const json::Value value : object) {
    budget -= 1 + static_cast<int64_t>(value.key().raw().size() / 16);
    if (budget < 0) break;
    if (value.key().equals(key)) return value;
  }
  return {};
}

json::Value resolve_reference(json::Value root, std::string_view reference, int64_t& budget) {
  budget -= static_cast<int64_t>(reference.size());
  const size_t hash = std::min(reference.find('#'), reference.size());
  const json::Value base = hash == 0 ? root : find_labelled(root, "$id", reference.substr(0, hash), budget);
  if (reference.size() <= hash + 1) return base;
  const std::string fragment = net::percent_decode(reference.substr(hash + 1));
  if (fragment.starts_with('/')) return follow_pointer(base, fragment, budget);
  for (const std::string_view keyword : {"$anchor", "$dynamicAnchor"}) {
    if (const json::Value found = find_labelled(base, keyword, fragment, budget)) return found;
  }
  return find_labelled(base, "$id", '#' + fragment, budget);
}

std::vector<json::Value> declared_properties(json::Value root, json::Value schema, int64_t& budget) {
  std::vector<json::Value> properties;
  std::set<const char*> seen;
  for (std::vector<json::Value> pending{schema}; !pending.empty() && --budget >= 0;) {
    const json::Value next = pending.back();
    pending.pop_back();
    if (!next.is_object() || !seen.insert(next.raw().data()).second) continue;
    if (const json::Value own = find_member(next, "properties", budget); own.is_object()) {
      for (const json::Value property : own) properties.push_back(property);
    }
    if (const json::Value reference = find_member(next, "$ref", budget); reference.is_string()) {
      pending.push_back(resolve_reference(root, reference.text(), budget));
    }
    for (const std::string_view keyword : {"allOf", "anyOf", "oneOf"}) {
      for (const json::Value branch : find_member(next, keyword, budget)) pending.push_back(branch);
    }
    for (const std::string_view keyword : {"items", "then", "else"}) {
      pending.push_back(find_member(next, keyword, budget));
    }
  }
  return properties;
}

}  // namespace bulkhead::rules
