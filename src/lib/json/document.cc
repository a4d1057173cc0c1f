#include "lib/json/document.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace bulkhead::json {
namespace {

char32_t code_unit_at(std::string_view escape) {
  uint16_t unit = 0;
  std::from_chars(escape.data() + 2, escape.data() + 6, unit, 16);
  return unit;
}

// `escaped` starts at a backslash, and the parser has checked it.
void take_escape(std::string_view& escaped, std::string& out) {
  if (escaped[1] != 'u') {
    constexpr std::string_view kNames = "n\"\\/bfrt";
    constexpr std::string_view kMeanings = "\n\"\\/\b\f\r\t";
    size_t index = 0;
    while (kNames[index] != escaped[1]) ++index;
    out += kMeanings[index];
    escaped.remove_prefix(2);
    return;
  }
  char32_t c = code_unit_at(escaped);
  escaped.remove_prefix(6);
  if ((c & 0xfc00) == 0xd800 && escaped.starts_with("\\u") && (code_unit_at(escaped) & 0xfc00) == 0xdc00) {
    c = 0x10000 + ((c & 0x3ff) << 10) + (code_unit_at(escaped) & 0x3ff);
    escaped.remove_prefix(6);
  }
  append_utf8(out, c >= 0xd800 && c <= 0xdfff ? 0xfffd : c);
}

void append_canonical(std::string& out, Value value) {
  if (value.is_string() && value.raw().contains('\\')) {
    append_json_quoted(out, value.text());
  } else if (value.is_array()) {
    out += '[';
    for (const Value element : value) {
      append_canonical(out, element);
      out += ',';
    }
    if (out.back() == ',') out.pop_back();
    out += ']';
  } else if (value.is_object()) {
    std::vector<std::pair<std::string, Value>> members;
    for (const Value member : value) members.emplace_back(member.key().text(), member);
    std::ranges::sort(members, {}, [](const auto& member) -> const std::string& { return member.first; });
    out += '{';
    for (const auto& [key, member] : members) {
      append_json_quoted(out, key);
      out += ':';
      append_canonical(out, member);
      out += ',';
    }
    if (out.back() == ',') out.pop_back();
    out += '}';
  } else {
    out += value.raw();
  }
}

}  // namespace

std::string_view Value::text(std::string& scratch) const {
  if (!is_string()) return {};
  std::string_view rest = raw().substr(1, raw().size() - 2);
  if (!node_->escaped) return rest;
  scratch.clear();
  scratch.reserve(rest.size());
  for (size_t backslash = 0; (backslash = rest.find('\\')) != std::string_view::npos;) {
    scratch.append(rest.substr(0, backslash));
    rest.remove_prefix(backslash);
    take_escape(rest, scratch);
  }
  return scratch.append(rest);
}

std::string Value::text() const {
  std::string scratch;
  const std::string_view decoded = text(scratch);
  return decoded.data() == scratch.data() ? scratch : std::string(decoded);
}

bool Value::equals(std::string_view expected) const {
  if (!is_string()) return false;
  if (node_->escaped) return text() == expected;
  return node_->end - node_->begin == expected.size() + 2 && raw().substr(1, expected.size()) == expected;
}

std::optional<double> Value::number() const {
  if (type() != Type::number) return std::nullopt;
  double value = 0;
  if (std::from_chars(raw().begin(), raw().end(), value).ec == std::errc()) return value;
  // Out of range: as other parsers do, take it for zero or infinity. from_chars does not say which.
  return std::strtod(std::string(raw()).c_str(), nullptr);
}

std::optional<int64_t> Value::integer() const {
  return type() == Type::number ? parse_integer(raw()) : std::nullopt;
}

Value Value::operator[](std::string_view key) const {
  if (!is_object()) return {};
  // Every check looks members up, so this rules most keys out by their length alone.
  for (const Node* name = node_ + 1; name != node_ + node_->span; name += 1 + name[1].span) {
    const bool may_match = name->escaped || name->end - name->begin == key.size() + 2;
    if (may_match && Value(bytes_, name).equals(key)) return {bytes_, name + 1};
  }
  return {};
}

Value::Iterator Value::begin() const { return {bytes_, node_ != nullptr ? node_ + 1 : nullptr, is_object()}; }
Value::Iterator Value::end() const {
  return {bytes_, node_ != nullptr ? node_ + node_->span : nullptr, is_object()};
}

size_t Value::size() const {
  size_t count = 0;
  for (auto at = begin(); at != end(); ++at) ++count;
  return count;
}

void Value::for_each_string(const std::function<void(Value)>& visit) const {
  if (node_ == nullptr) return;
  for (const Node* at = node_; at != node_ + node_->span; ++at) {
    if (at->type == Type::string) visit(Value(bytes_, at));
  }
}

std::string canonical(Value value) {
  std::string out;
  append_canonical(out, value);
  return out;
}

}  // namespace bulkhead::json
