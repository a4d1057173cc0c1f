#include "lib/toml/toml_layout.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>

#include "lib/toml/toml_values.h"

namespace bulkhead::toml_text {
namespace {

constexpr size_t kMostPathMemory = size_t{256} << 20;

// The offset just past the string that begins at `at`.
size_t skip_string(std::string_view text, size_t at) {
  const char quote = text[at];
  const std::string fence(text.substr(at).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  at += fence.size();
  while (at < text.size() && !text.substr(at).starts_with(fence))
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  at += fence.size();
  // A multi-line string may end in one or two quotes of its own.
  while (fence.size() == 3 && at < text.size() && text[at] == quote) ++at;
  return at;
}

class PlaceFinder {
 public:
  explicit PlaceFinder(std::string_view text) : text_(text) {}

  Result<std::vector<Place>> find() {
    Strings section;
    while (next() != 0) {
      if (next() == '[') {
        section = header();
      } else {
        pair(Place::Kind::pair, section);
      }
    }
    if (is_too_large()) return fail("the file has too many long or deeply nested keys");
    return std::move(places_);
  }

 private:
  bool is_too_large() const { return path_memory_ > kMostPathMemory; }

  // Zero at the end of the text, and once the limit is passed, which ends every loop.
  char peek() const { return at_ < text_.size() && !is_too_large() ? text_[at_] : '\0'; }
  bool sees(std::string_view what) const { return at_ < text_.size() && text_.substr(at_).starts_with(what); }

  char next() {
    at_ = skip_trivia(text_, at_);
    return peek();
  }

  void add(const Place& place) {
    for (const auto& name : place.path) path_memory_ += sizeof(std::string) + name.size();
    places_.push_back(place);
  }

  // toml++ reads the key, so that quoting and escapes mean here what they mean there.
  Strings key(char terminator) {
    const size_t begin = at_;
    while (peek() != 0 && peek() != terminator)
      at_ = peek() == '"' || peek() == '\'' ? skip_string(text_, at_) : at_ + 1;
    const Json nested = read_values(std::string(text_.substr(begin, at_ - begin)) + "=0").value_or(Json());
    ++at_;
    Strings keys;
    for (const auto* table = nested.if_object(); table != nullptr && !table->empty();
         table = table->begin()->value().if_object())
      keys.emplace_back(table->begin()->key());
    return keys;
  }

  Strings header() {
    const size_t begin = at_;
    const bool is_array = sees("[[");
    at_ += is_array ? 2 : 1;
    const Strings keys = key(']');
    if (is_array) ++at_;
    Strings path;
    for (const auto& name : keys) {
      path.push_back(name);
      if (is_array && &name == &keys.back()) ++elements_[path];
      if (const auto array = elements_.find(path); array != elements_.end()) {
        path.push_back(std::to_string(array->second - 1));
      }
    }
    add({Place::Kind::header, path, path.size(), begin, at_, at_});
    return path;
  }

  void pair(Place::Kind kind, const Strings& scope) {
    Place place{.kind = kind, .path = scope, .scope = scope.size(), .begin = at_};
    std::ranges::move(key('='), std::back_inserter(place.path));
    value(std::move(place));
  }

  void value(Place place) {
    const char first = next();
    const size_t index = places_.size();
    place.value = at_;
    add(place);
    if (first == '"' || first == '\'') {
      at_ = skip_string(text_, at_);
    } else if (first == '[' || first == '{') {
      members(place.path, first == '[');
    } else {
      at_ = std::min(text_.find_first_of(",]}#\r\n", at_ + 1), text_.size());
      while (text_[at_ - 1] == ' ' || text_[at_ - 1] == '\t') --at_;
    }
    places_[index].end = at_;
  }

  void members(const Strings& path, bool is_array) {
    ++at_;
    for (size_t index = 0; next() != 0 && next() != (is_array ? ']' : '}'); ++index) {
      if (is_array) {
        Place element{.kind = Place::Kind::member, .path = path, .scope = path.size(), .begin = at_};
        element.path.push_back(std::to_string(index));
        value(std::move(element));
      } else {
        pair(Place::Kind::member, path);
      }
      if (next() == ',') ++at_;
    }
    ++at_;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t path_memory_ = 0;
  std::map<Strings, size_t> elements_;  // How many of each [[array]] so far.
  std::vector<Place> places_;
};

}  // namespace

size_t skip_trivia(std::string_view text, size_t at) {
  while ((at = text.find_first_not_of(" \t\r\n", at)) != std::string_view::npos && text[at] == '#') {
    at = text.find('\n', at);
  }
  return std::min(at, text.size());
}

Result<std::vector<Place>> find_places(std::string_view text) { return PlaceFinder(text).find(); }

std::vector<std::string_view> comments_within(std::string_view text, const Place& place) {
  std::vector<std::string_view> comments;
  for (size_t at = place.value; (at = text.find_first_of("#\"'", at)) < place.end;) {
    if (text[at] == '#') {
      comments.push_back(text.substr(at, text.find_first_of("\r\n", at) - at));
      at += comments.back().size();
    } else {
      at = skip_string(text, at);
    }
  }
  return comments;
}

}  // namespace bulkhead::toml_text
