#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"
#include "lib/json/json.h"

// JSON as it crosses the wall: the original bytes, and spans into them.
namespace bulkhead::json {

inline constexpr size_t kDeepestNesting = 256;
inline constexpr size_t kMostValues = 8'000'000;

enum class Type : uint8_t { missing, null, boolean, number, string, array, object };

// One value or key, in document order. A member's key comes just before its value.
struct Node {
  uint32_t begin = 0;
  uint32_t end = 0;
  uint32_t span = 1;  // Nodes up to the next sibling.
  Type type = Type::missing;
  bool escaped = false;
};

// A view into a Document, valid while that lives. A look-up that finds nothing gives a missing Value,
// on which every call is safe, so look-ups chain.
class Value {
 public:
  class Iterator;

  Value() = default;
  Value(const char* bytes, const Node* node) : bytes_(bytes), node_(node) {}

  explicit operator bool() const { return node_ != nullptr; }
  Type type() const { return node_ != nullptr ? node_->type : Type::missing; }
  bool is_object() const { return type() == Type::object; }
  bool is_array() const { return type() == Type::array; }
  bool is_string() const { return type() == Type::string; }
  bool is_true() const { return raw() == "true"; }

  // Exactly as written, quotes and all.
  std::string_view raw() const {
    return node_ != nullptr ? std::string_view(bytes_ + node_->begin, node_->end - node_->begin)
                            : std::string_view();
  }

  // A string's characters, with U+FFFD for half a surrogate pair; empty for any other type.
  // The second form copies into `scratch` only when there are escapes to undo.
  std::string text() const;
  std::string_view text(std::string& scratch) const;
  bool equals(std::string_view expected) const;

  std::optional<double> number() const;
  std::optional<int64_t> integer() const;

  Value operator[](std::string_view key) const;

  // Over an array's elements or an object's values.
  Iterator begin() const;
  Iterator end() const;
  size_t size() const;

  // The key of a value that came out of an object.
  Value key() const { return {bytes_, node_ - 1}; }

  // Every string at or below this value, keys included.
  void for_each_string(const std::function<void(Value)>& visit) const;

 private:
  const char* bytes_ = nullptr;
  const Node* node_ = nullptr;
};

class Value::Iterator {
 public:
  Iterator(const char* bytes, const Node* at, bool keyed) : bytes_(bytes), at_(at), keyed_(keyed ? 1 : 0) {}
  Value operator*() const { return {bytes_, at_ + keyed_}; }
  Iterator& operator++() {
    at_ += keyed_ + at_[keyed_].span;
    return *this;
  }
  bool operator==(const Iterator& other) const { return at_ == other.at_; }

 private:
  const char* bytes_;
  const Node* at_;
  size_t keyed_;
};

class Document {
 public:
  // Spare capacity that `bytes` needs for parsing not to copy it.
  static constexpr size_t kPadding = 64;

  // Refuses what two parsers could read differently: duplicate keys, bytes that are not UTF-8, trailing text.
  static Result<Document> parse(std::string bytes);

  Value root() const { return {bytes_.data(), nodes_.data()}; }
  std::string_view bytes() const { return bytes_; }

 private:
  friend class Parser;
  std::string bytes_;  // Never in the small-string buffer, so that Values outlive a move.
  std::vector<Node> nodes_;
};

// Document::parse for a stream of documents: it keeps its working memory between them.
class Parser {
 public:
  Parser();
  Parser(Parser&&) noexcept;
  Parser& operator=(Parser&&) noexcept;
  ~Parser();
  Result<Document> parse(std::string bytes) { return parse_or_keep(bytes); }
  Result<Document> parse_or_keep(std::string& bytes);  // Takes `bytes` only if it succeeds.

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The same text for equal values: keys sorted, no white space, one spelling of each string. Numbers keep
// their digits.
std::string canonical(Value value);

}  // namespace bulkhead::json
