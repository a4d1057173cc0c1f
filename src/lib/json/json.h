#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>
#include <cstdint>
#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "lib/base/text.h"

// JSON that bulkhead writes and stores. Messages that it forwards are read by lib/json/document.h instead.
namespace bulkhead {

using Json = boost::json::value;
using JsonObject = boost::json::object;
using JsonArray = boost::json::array;

Result<Json> parse_json(std::string_view text);
std::string to_json(const Json& value);
std::string to_pretty_json(const Json& value);  // Indented, with a final newline.
JsonArray to_json_array(const Strings& strings);

// A JSON string literal. Bytes that are not UTF-8 become U+FFFD.
std::string json_quote(std::string_view text);
void append_json_quoted(std::string& out, std::string_view text);

// Look-ups that never throw: a missing or mistyped member reads as null, empty, zero or false.
const Json& member(const Json& object, std::string_view key);
std::string string_member(const Json& object, std::string_view key);
int64_t integer_member(const Json& object, std::string_view key);
bool bool_member(const Json& object, std::string_view key);
const JsonArray& array_member(const Json& object, std::string_view key);
const JsonObject& object_member(const Json& object, std::string_view key);
Strings strings_member(const Json& object, std::string_view key);

}  // namespace bulkhead
