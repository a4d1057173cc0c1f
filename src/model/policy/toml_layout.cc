#include "model/policy/toml_layout.h"

#include <algorithm>
#include <map>

#include "model/policy/toml.h"

namespace bulkhead::policy {
namespace {

class Surveyor {
 public:
  explicit Surveyor(std::string_view text) : text_(text) {}

  std::vector<Place> survey() {
    Strings section;
    while (next() != 0) {
      if (next() == '[') {
        section = header();
      } else {
        pair(Place::Kind::pair, section);
      }
    }
    return std::move(places_);
  }

 private:
  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  bool sees(std::string_view what) const { return at_ < text_.size() && text_.substr(at_).starts_with(what); }

  char next() {
    at_ = skip_trivia(text_, at_);
    return peek();
  }

  void string() {
    const char quote = peek();
    const std::string fence(sees(std::string(3, quote)) ? 3 : 1, quote);
    at_ += fence.size();
    while (peek() != 0 && !sees(fence)) at_ += quote == '"' && peek() == '\\' ? 2 : 1;
    at_ += fence.size();
    // A multi-line string may end in one or two quotes of its own.
    while (fence.size() == 3 && peek() == quote) ++at_;
  }

  // toml++ reads the key, so that quoting and escapes mean here what they mean there.
  Strings key(char terminator) {
    const size_t begin = at_;
    while (peek() != 0 && peek() != terminator) peek() == '"' || peek() == '\'' ? string() : void(++at_);
    const auto document = read_toml(std::string(text_.substr(begin, at_ - begin)) + "=0", "");
    ++at_;
    return document && !document->lines.empty() ? document->lines.rbegin()->first : Strings{};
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
    places_.push_back({Place::Kind::header, path, path.size(), begin, at_, at_});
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
    places_.push_back(place);
    if (first == '"' || first == '\'') {
      string();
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

std::vector<Place> lay_out(std::string_view text) { return Surveyor(text).survey(); }

}  // namespace bulkhead::policy
