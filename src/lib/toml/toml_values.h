#pragma once

#include <expected>
#include <map>
#include <string>
#include <string_view>

#include "lib/base/text.h"
#include "lib/json/json.h"

// TOML text to and from JSON values. The namespace is not `toml`, which would hide that of toml++.
namespace bulkhead::toml_text {

struct SyntaxError {
  size_t line = 0;
  std::string cause;  // Names the fix and quotes no value, since a value may be a token.
};

// The line of each key, by its path from the root. An array's element is keyed by its index.
using KeyLines = std::map<Strings, size_t>;

// Members are in the order of the text. What JSON cannot hold (dates, times, inf and nan) becomes null, and
// so does whatever lies more than 16 keys deep.
std::expected<Json, SyntaxError> read_values(std::string_view text, KeyLines* lines = nullptr);

// "a.b.c", with quotes where TOML needs them.
std::string dotted_key(const Strings& keys);

// On one line. Tables are inline.
std::string value_text(const Json& value);

// "a.b.c = 1", in place of "a = { b = { c = 1 } }".
std::string dotted_assignment(Strings keys, const Json& value);

}  // namespace bulkhead::toml_text
