// simdjson finds the structure and checks the encoding. Its own conversions are not used: they reject the
// half surrogate pairs and long integers that real servers send.
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <unordered_set>

#include "lib/json/document.h"

namespace bulkhead::json {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(Document::kPadding >= simdjson::SIMDJSON_PADDING);

Failure malformed(simdjson::error_code error) {
  switch (error) {
    case simdjson::UTF8_ERROR:
      return fail("it is not valid UTF-8");
    case simdjson::UNESCAPED_CHARS:
      return fail("it is not valid JSON: a string holds an unescaped control character");
    case simdjson::UNCLOSED_STRING:
      return fail("it is not valid JSON: a string is not closed");
    case simdjson::MEMALLOC:
    case simdjson::CAPACITY:
      return fail("it is too large to parse");
    default:
      return fail("it is not valid JSON");
  }
}

bool is_json_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

bool is_number(std::string_view token) {
  const auto take = [&](std::string_view one_of) {
    const bool found = !token.empty() && one_of.contains(token.front());
    if (found) token.remove_prefix(1);
    return found;
  };
  const auto take_digits = [&] {
    const size_t before = token.size();
    while (!token.empty() && token.front() >= '0' && token.front() <= '9') token.remove_prefix(1);
    return token.size() < before;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return token.empty();
}

bool has_sound_escapes(std::string_view token, size_t first_backslash) {
  for (size_t at = first_backslash; at != std::string_view::npos; at = token.find('\\', at + 2)) {
    const char kind = token[at + 1];
    if (kind == 'u') {
      const std::string_view digits = token.substr(at + 2, 4);
      if (digits.size() < 4 || !std::ranges::all_of(digits, [](unsigned char c) { return std::isxdigit(c); }))
        return false;
    } else if (kind != 'n' && kind != '"' && !std::string_view("\\/bfrt").contains(kind)) {
      return false;
    }
  }
  return true;
}

std::optional<std::string> repeated_key(Value object) {
  constexpr size_t kFewKeys = 16;
  std::array<std::string_view, kFewKeys> seen;
  size_t count = 0;
  for (const Value member : object) {
    const std::string_view key = member.key().raw();
    if (count == kFewKeys || key.contains('\\')) {
      std::unordered_set<std::string> decoded;
      for (const Value other : object) {
        if (!decoded.insert(other.key().text()).second) return other.key().text();
      }
      break;
    }
    if (std::find(seen.begin(), seen.begin() + count, key) != seen.begin() + count)
      return member.key().text();
    seen[count++] = key;
  }
  return std::nullopt;
}

// Visits every token, so that nothing is skipped unchecked.
class NodeBuilder {
 public:
  NodeBuilder(std::string_view bytes, std::vector<Node>& nodes) : bytes_(bytes), nodes_(nodes) {}

  Result<> add(ondemand::value value, size_t depth) {
    const std::string_view token = value.raw_json_token();
    if (token.starts_with('{') || token.starts_with('[')) return add_container(value, token, depth + 1);
    if (token.starts_with('"') && value.get_raw_json_string().error() != simdjson::SUCCESS) {
      return malformed(simdjson::TAPE_ERROR);
    }
    return add_scalar(token);
  }

  Result<> add_scalar(std::string_view token) {
    while (!token.empty() && is_json_space(token.back())) token.remove_suffix(1);
    if (nodes_.size() >= kMostValues) return fail("it holds more than {} values", kMostValues);
    Node node{.begin = offset(token), .end = offset(token.substr(token.size()))};
    if (token.size() >= 2 && token.starts_with('"') && token.ends_with('"')) {
      const size_t backslash = token.find('\\');
      if (!has_sound_escapes(token, backslash))
        return fail("it is not valid JSON: a string holds a bad escape");
      node.type = Type::string;
      node.escaped = backslash != std::string_view::npos;
    } else if (is_number(token)) {
      node.type = Type::number;
    } else if (token == "true" || token == "false") {
      node.type = Type::boolean;
    } else if (token == "null") {
      node.type = Type::null;
    } else {
      return malformed(simdjson::TAPE_ERROR);
    }
    nodes_.push_back(node);
    end_ = node.end;
    return {};
  }

  bool only_space_is_left() const { return next_token() == bytes_.size(); }

 private:
  uint32_t offset(std::string_view part) const { return static_cast<uint32_t>(part.data() - bytes_.data()); }

  uint32_t next_token() const {
    uint32_t at = end_;
    while (at < bytes_.size() && is_json_space(bytes_[at])) ++at;
    return at;
  }

  Result<> add_container(ondemand::value& value, std::string_view opening, size_t depth) {
    if (depth > kDeepestNesting) return fail("it is nested more than {} levels deep", kDeepestNesting);
    if (nodes_.size() >= kMostValues) return fail("it holds more than {} values", kMostValues);
    const bool is_object = opening.starts_with('{');
    const size_t index = nodes_.size();
    nodes_.push_back({.begin = offset(opening), .type = is_object ? Type::object : Type::array});
    end_ = offset(opening) + 1;
    TRY(is_object ? add_members(value, depth) : add_elements(value, depth));

    const uint32_t closing = next_token();
    if (closing == bytes_.size() || bytes_[closing] != (is_object ? '}' : ']'))
      return malformed(simdjson::TAPE_ERROR);
    nodes_[index].end = end_ = closing + 1;
    nodes_[index].span = static_cast<uint32_t>(nodes_.size() - index);
    if (!is_object) return {};
    const auto repeated = repeated_key(Value(&bytes_.front(), &nodes_[index]));
    if (repeated) return fail("it has the duplicate key \"{}\"", visible(*repeated, 24));
    return {};
  }

  Result<> add_members(ondemand::value& value, size_t depth) {
    ondemand::object object;
    if (const auto error = value.get_object().get(object)) return malformed(error);
    for (auto next : object) {
      ondemand::field field;
      if (const auto error = std::move(next).get(field)) return malformed(error);
      const char* key = field.key().raw() - 1;
      const std::string_view up_to_value(key, field.value().raw_json_token().data() - key);
      TRY(add_scalar(up_to_value.substr(0, up_to_value.rfind(':'))));
      TRY(add(field.value(), depth));
    }
    return {};
  }

  Result<> add_elements(ondemand::value& value, size_t depth) {
    ondemand::array array;
    if (const auto error = value.get_array().get(array)) return malformed(error);
    for (auto next : array) {
      ondemand::value element;
      if (const auto error = next.get(element)) return malformed(error);
      TRY(add(element, depth));
    }
    return {};
  }

  std::string_view bytes_;
  std::vector<Node>& nodes_;
  uint32_t end_ = 0;  // Of the last token.
};

Result<> build_nodes(ondemand::parser& parser, const std::string& bytes, std::vector<Node>& nodes) {
  ondemand::document document;
  if (const auto error = parser.iterate(bytes.data(), bytes.size(), bytes.capacity()).get(document)) {
    return malformed(error);
  }
  NodeBuilder builder(bytes, nodes);
  std::string_view first;
  if (const auto error = document.raw_json_token().get(first)) return malformed(error);
  if (first.starts_with('{') || first.starts_with('[')) {
    // With the last token known to close something, no token can be looked for past the end.
    if (trim(bytes).back() != (first.starts_with('{') ? '}' : ']')) return malformed(simdjson::TAPE_ERROR);
    ondemand::value root;
    if (const auto error = document.get_value().get(root)) return malformed(error);
    TRY(builder.add(root, 0));
  } else {
    TRY(builder.add_scalar(first));
  }
  if (!builder.only_space_is_left()) return fail("it is not valid JSON: more text follows the value");
  return {};
}

}  // namespace

struct Parser::State {
  ondemand::parser parser;
};

Parser::Parser() = default;
Parser::Parser(Parser&&) noexcept = default;
Parser& Parser::operator=(Parser&&) noexcept = default;
Parser::~Parser() = default;

Result<Document> Parser::parse_or_keep(std::string& bytes) {
  constexpr size_t kLargestKeptCapacity = 256 << 10;
  Document document;
  // Zeroes follow the text, so that a look at the token after the last finds none.
  const size_t size = bytes.size();
  bytes.append(Document::kPadding, '\0').resize(size);
  document.nodes_.reserve(32);

  if (!state_) state_ = std::make_unique<State>();
  const Result<> built = build_nodes(state_->parser, bytes, document.nodes_);
  if (size > kLargestKeptCapacity) state_.reset();
  if (!built) return Failure(built.error());
  document.bytes_ = std::move(bytes);
  return document;
}

Result<Document> Document::parse(std::string bytes) { return Parser().parse(std::move(bytes)); }

}  // namespace bulkhead::json
