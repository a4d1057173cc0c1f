#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace bulkhead::http {

struct Header {
  std::string name;
  std::string value;
  bool operator==(const Header&) const = default;
};

// Fields in the order and spelling in which they came. Look-ups ignore the name's case.
struct Headers {
  std::vector<Header> fields;

  std::optional<std::string_view> find(std::string_view name) const;  // The first.
  std::string_view get(std::string_view name) const { return find(name).value_or(""); }
  size_t count(std::string_view name) const;

  // Whether a comma-separated list such as Connection or Accept holds `item`, parameters aside.
  bool lists(std::string_view name, std::string_view item) const;

  // Content-Type in lower case, without parameters.
  std::string media_type() const;

  void add(std::string_view name, std::string_view value);
  void set(std::string_view name, std::string_view value);  // In the first one's place; drops repeats.
  void remove(std::string_view name);
};

// A request has a method and a target; a response has a status.
struct Head {
  std::string method;
  std::string target;
  int status = 0;
  std::string reason;  // The usual phrase is written when it is empty.
  int version = 11;    // 10 or 11.
  Headers headers;

  std::string_view path() const;   // The target up to any "?", not decoded.
  std::string_view query() const;  // What follows the "?".
  bool keeps_alive() const;
};

bool is_token(std::string_view text);
bool is_field_value(std::string_view text);
std::string_view reason_phrase(int status);

// Up to and including the blank line. Refuses any part that could end a line or split the message.
Result<std::string> serialize(const Head& head);

// Chunked framing. An empty piece writes nothing, since an empty chunk would end the body.
void append_chunk(std::string& out, std::string_view piece);
inline constexpr std::string_view kLastChunk = "0\r\n\r\n";

}  // namespace bulkhead::http
