#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lib/json/document.h"

// Look-ups in a schema. Each takes its cost from `budget`, and finds nothing once that is below zero.
namespace bulkhead::rules {

json::Value find_member(json::Value object, std::string_view key, int64_t& budget);

// A JSON pointer, an anchor or an $id within `root`. Nothing is ever fetched.
json::Value resolve_reference(json::Value root, std::string_view reference, int64_t& budget);

// The schemas that `schema` gives to its properties, by way of references, alternatives and array items too.
std::vector<json::Value> declared_properties(json::Value root, json::Value schema, int64_t& budget);

}  // namespace bulkhead::rules
