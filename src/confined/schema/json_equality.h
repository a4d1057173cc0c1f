#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "lib/json/document.h"

namespace bulkhead::rules {

// Equal for values that JSON Schema calls equal: 1 and 1.0, objects in any order, strings however escaped.
std::string comparable(json::Value value);

size_t count_characters(std::string_view utf8);

}  // namespace bulkhead::rules
