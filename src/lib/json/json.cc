#include "lib/json/json.h"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

namespace bulkhead {
namespace {

void append_pretty(std::string& out, const Json& value, size_t depth) {
  const auto start_line = [&](bool first, size_t indent) {
    out.append(first ? "\n" : ",\n").append(2 * indent, ' ');
  };
  if (const auto* object = value.if_object(); object != nullptr && !object->empty()) {
    out += '{';
    for (const auto& entry : *object) {
      start_line(&entry == object->begin(), depth + 1);
      append_json_quoted(out, entry.key());
      out += ": ";
      append_pretty(out, entry.value(), depth + 1);
    }
    start_line(true, depth);
    out += '}';
  } else if (const auto* array = value.if_array(); array != nullptr && !array->empty()) {
    out += '[';
    for (const auto& element : *array) {
      start_line(&element == array->begin(), depth + 1);
      append_pretty(out, element, depth + 1);
    }
    start_line(true, depth);
    out += ']';
  } else {
    out += to_json(value);
  }
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  boost::json::parse_options options;
  options.max_depth = 300;  // Room for our own wrapping around the deepest message that passes.
  boost::json::error_code error;
  Json value = boost::json::parse(text, error, {}, options);
  if (error) return fail("not valid JSON: {}", error.message());
  return value;
}

std::string to_json(const Json& value) { return boost::json::serialize(value); }

std::string to_pretty_json(const Json& value) {
  std::string out;
  append_pretty(out, value, 0);
  return out + '\n';
}

JsonArray to_json_array(const Strings& strings) {
  JsonArray array;
  for (const auto& text : strings) array.emplace_back(text);
  return array;
}

void append_json_quoted(std::string& out, std::string_view text) {
  const auto is_plain = [](unsigned char c) { return c >= 0x20 && c < 0x80 && c != '"' && c != '\\'; };
  out += '"';
  while (!text.empty()) {
    size_t plain = 0;
    while (plain < text.size() && is_plain(text[plain])) ++plain;
    out.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;
    const char32_t c = take_code_point(text);
    if (c == '"' || c == '\\') {
      out.append({'\\', static_cast<char>(c)});
    } else if (c == '\n') {
      out += "\\n";
    } else if (c < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(c));
    } else {
      append_utf8(out, c == kBadUtf8 ? 0xfffd : c);
    }
  }
  out += '"';
}

std::string json_quote(std::string_view text) {
  std::string out;
  append_json_quoted(out, text);
  return out;
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const Json* found = object.is_object() ? object.get_object().if_contains(key) : nullptr;
  return found != nullptr ? *found : null;
}

std::string string_member(const Json& object, std::string_view key) {
  const auto* text = member(object, key).if_string();
  return text != nullptr ? std::string(text->data(), text->size()) : std::string();
}

int64_t integer_member(const Json& object, std::string_view key) {
  boost::json::error_code not_an_integer;
  const auto number = member(object, key).to_number<int64_t>(not_an_integer);
  return not_an_integer ? 0 : number;
}

bool bool_member(const Json& object, std::string_view key) {
  const bool* flag = member(object, key).if_bool();
  return flag != nullptr && *flag;
}

const JsonArray& array_member(const Json& object, std::string_view key) {
  static const JsonArray empty;
  const auto* array = member(object, key).if_array();
  return array != nullptr ? *array : empty;
}

const JsonObject& object_member(const Json& object, std::string_view key) {
  static const JsonObject empty;
  const auto* found = member(object, key).if_object();
  return found != nullptr ? *found : empty;
}

Strings strings_member(const Json& object, std::string_view key) {
  Strings strings;
  for (const auto& element : array_member(object, key)) {
    if (const auto* text = element.if_string()) strings.emplace_back(text->data(), text->size());
  }
  return strings;
}

}  // namespace bulkhead
