#include "confined/inspect/reveal.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "confined/inspect/blocks.h"
#include "confined/inspect/fold.h"
#include "lib/base/text.h"

namespace bulkhead::inspect {
namespace {

constexpr char32_t kEscape = 0x1b;
constexpr char32_t kBlackFlag = 0x1f3f4;
constexpr char32_t kFirstTag = 0xe0000;
constexpr size_t kLongestFlagCode = 7;

bool is_plain(char c) {
  return (c >= ' ' && c < 0x7f && c != '%' && c != '&' && c != '\\' && c != '<') || is_blank(c);
}

// How many bytes at the start of `text` stand for themselves.
size_t plain_prefix(std::string_view text) {
  size_t at = 0;
  for (; at + 17 <= text.size(); at += 16) {
    const Block bytes = load_block(text.data() + at);
    const Block plain = is_between(bytes, ' ', '~') | is_between(bytes, '\t', '\r');
    const Block comment = is_byte(bytes, '<') & is_byte(load_block(text.data() + at + 1), '!');
    const unsigned others = bits_of(~plain | is_between(bytes, '%', '&') | is_byte(bytes, '\\') | comment);
    if (others != 0) return at + std::countr_zero(others);
  }
  while (at < text.size() && is_plain(text[at])) ++at;
  return at;
}

bool is_zero_width(char32_t c) {
  return c == 0xad || c == 0x34f || c == 0x61c || c == 0x115f || c == 0x1160 || c == 0x17b4 || c == 0x17b5 ||
         (c >= 0x180b && c <= 0x180f) || (c >= 0x200b && c <= 0x200f) || (c >= 0x202a && c <= 0x202e) ||
         (c >= 0x2060 && c <= 0x206f) || c == 0x3164 || c == 0xfeff || c == 0xffa0 ||
         (c >= 0xfff9 && c <= 0xfffb) || (c >= 0x1d173 && c <= 0x1d17a);
}

// The 256 variation selectors can each carry a byte.
std::optional<char32_t> selector_number(char32_t c) {
  if (c >= 0xfe00 && c <= 0xfe0f) return c - 0xfe00;
  if (c >= 0xe0100 && c <= 0xe01ef) return c - 0xe0100 + 16;
  return std::nullopt;
}

std::optional<char32_t> parse_code(std::string_view digits, int base) {
  uint32_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error != std::errc() || end != digits.end() || value > 0x10ffff) return std::nullopt;
  return value;
}

std::optional<char32_t> hex_at(std::string_view text, size_t at, size_t digits) {
  return text.size() < at + digits ? std::nullopt : parse_code(text.substr(at, digits), 16);
}

// "%41", or "%2541" when it was encoded twice.
std::optional<char32_t> take_percent_byte(std::string_view& text) {
  auto byte = text.starts_with('%') ? hex_at(text, 1, 2) : std::nullopt;
  if (!byte) return std::nullopt;
  text.remove_prefix(3);
  while (*byte == '%' && hex_at(text, 0, 2)) {
    byte = hex_at(text, 0, 2);
    text.remove_prefix(2);
  }
  return byte;
}

std::optional<char32_t> take_percent_escape(std::string_view& text) {
  const auto lead = take_percent_byte(text);
  if (!lead || *lead < 0x80) return lead;
  std::string bytes(1, static_cast<char>(*lead));
  for (int more = std::min(3, std::countl_one(static_cast<uint8_t>(*lead)) - 1); more > 0; --more) {
    std::string_view rest = text;
    const auto next = take_percent_byte(rest);
    if (!next || (*next & 0xc0) != 0x80) break;
    bytes += static_cast<char>(*next);
    text = rest;
  }
  std::string_view character = bytes;
  return take_code_point(character);
}

std::optional<char32_t> take_entity(std::string_view& text) {
  constexpr std::array<std::pair<std::string_view, char32_t>, 9> kNamed{{{"lt", '<'},
                                                                         {"gt", '>'},
                                                                         {"amp", '&'},
                                                                         {"quot", '"'},
                                                                         {"apos", '\''},
                                                                         {"nbsp", ' '},
                                                                         {"shy", 0xad},
                                                                         {"zwj", 0x200d},
                                                                         {"zwnj", 0x200c}}};
  const size_t end = text.substr(0, 12).find(';');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view name = text.substr(1, end - 1);
  std::optional<char32_t> c;
  if (name.starts_with("#x") || name.starts_with("#X")) {
    c = parse_code(name.substr(2), 16);
  } else if (name.starts_with('#')) {
    c = parse_code(name.substr(1), 10);
  }
  for (const auto& [known, value] : kNamed) {
    if (name == known) c = value;
  }
  if (c) text.remove_prefix(end + 1);
  return c;
}

// Several backslashes count as one, since JSON is often found within JSON.
char32_t take_backslash_escape(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of('\\'), text.size()));
  if (text.empty()) return '\\';
  const char kind = text[0];
  if (const size_t at = std::string_view("nrtfb\"/").find(kind); at != std::string_view::npos) {
    text.remove_prefix(1);
    return "\n\r\t\f\b\"/"[at];
  }
  const size_t digits = kind == 'u' ? 4 : 2;
  const auto code = kind == 'u' || kind == 'x' ? hex_at(text, 1, digits) : std::nullopt;
  if (!code) return '\\';
  text.remove_prefix(1 + digits);
  return *code;
}

char32_t take_escaped(std::string_view& text) {
  const char32_t c = take_backslash_escape(text);
  if (c < 0xd800 || c > 0xdfff) return c;
  std::string_view rest = text;
  const char32_t low = c < 0xdc00 && rest.starts_with('\\') ? take_backslash_escape(rest) : 0;
  if (low < 0xdc00 || low > 0xdfff) return kBadUtf8;
  text = rest;
  return 0x10000 + ((c - 0xd800) << 10) + (low - 0xdc00);
}

char32_t take_character(std::string_view& text) {
  if (text[0] == '\\') return take_escaped(text);
  const auto c = text[0] == '%'   ? take_percent_escape(text)
                 : text[0] == '&' ? take_entity(text)
                                  : std::nullopt;
  return c ? *c : take_code_point(text);
}

class Revealing {
 public:
  Revealing(std::string_view& text, std::string& out, Disguises& disguises)
      : text_(text), out_(out), disguises_(disguises) {}

  void run(size_t enough) {
    while (!text_.empty() && out_.size() < enough) {
      if (is_plain(text_[0])) {
        const size_t plain = plain_prefix(text_.substr(0, enough - out_.size()));
        out_.append(text_, 0, plain);
        text_.remove_prefix(plain);
        saw(0);
      } else if (!skip_comment_within_word()) {
        put(take_character(text_));
      }
    }
  }

 private:
  void saw(char32_t c) {
    last_seen_ = c;
    unseen_run_ = 0;
  }

  bool within_word(std::string_view rest) const {
    return !out_.empty() && is_ascii_word(out_.back()) && !rest.empty() && is_ascii_word(rest[0]);
  }

  bool skip_comment_within_word() {
    if (!text_.starts_with("<!--")) return false;
    const size_t end = text_.substr(0, 20).find("-->", 4);
    if (end == std::string_view::npos || !within_word(text_.substr(end + 3))) return false;
    text_.remove_prefix(end + 3);
    return true;
  }

  void put(char32_t c) {
    if (c < 0xa0 && (c < ' ' || c >= 0x7f)) return put_control(c);
    if (c >= kFirstTag && c < kFirstTag + 0x80) {
      // The flags of England, Scotland and Wales are a black flag and a few tags.
      if (++unseen_run_ > kLongestFlagCode || last_seen_ != kBlackFlag) ++disguises_.smuggled;
      return put_smuggled(c - kFirstTag);
    }
    if (const auto number = selector_number(c)) {
      if (++unseen_run_ > 2) ++disguises_.smuggled;
      return put_smuggled(*number);
    }
    if (is_zero_width(c)) {
      if (c == 0x202d || c == 0x202e) ++disguises_.bidi_overrides;
      if (++unseen_run_ > 3 || within_word(text_)) ++disguises_.invisible;
      return;
    }
    append_utf8(out_, c == kBadUtf8 || (c >= 0xd800 && c <= 0xdfff) ? 0xfffd : c);
    saw(c);
  }

  void put_smuggled(char32_t c) {
    if (c < ' ' || c >= 0x7f) return;
    // Smuggled text is a text of its own, not the end of the word before it.
    if (unseen_run_ == 1 && !out_.empty() && is_ascii_word(out_.back())) out_ += ' ';
    out_ += static_cast<char>(c);
    if (disguises_.smuggled_text.size() < 200) disguises_.smuggled_text += static_cast<char>(c);
  }

  void put_control(char32_t c) {
    if (is_blank(static_cast<char>(c)) || c == 0x85) {
      out_ += c == 0x85 ? '\n' : static_cast<char>(c);
      saw(0);
    } else if (c == kEscape && text_.starts_with('[')) {
      text_.remove_prefix(1);
      skip_control_sequence();
    } else if (c == 0x9b) {
      skip_control_sequence();
    } else if (c == kEscape || c == '\b') {
      // What follows the start of a string sequence is kept: a terminal hides it, but a model reads it.
      ++disguises_.concealing;
    }
  }

  void skip_control_sequence() {
    size_t end = 0;
    while (end < text_.size() && (text_[end] == '?' || (text_[end] >= '0' && text_[end] <= ';'))) ++end;
    const std::string_view numbers = text_.substr(0, end);
    const char action = end < text_.size() ? text_[end] : 'm';
    const bool hides =
        numbers == "8" || numbers == "08" || numbers.starts_with("8;") || numbers.ends_with(";8");
    if (action != 'm' || hides) ++disguises_.concealing;
    text_.remove_prefix(end + (end < text_.size() && is_ascii_word(action) ? 1 : 0));
  }

  std::string_view& text_;
  std::string& out_;
  Disguises& disguises_;
  char32_t last_seen_ = 0;
  size_t unseen_run_ = 0;
};

}  // namespace

void reveal(std::string_view& text, std::string& out, size_t enough, Disguises& disguises) {
  Revealing(text, out, disguises).run(enough);
}

std::string revealed(std::string_view text) {
  std::string out;
  Disguises ignored;
  reveal(text, out, SIZE_MAX, ignored);
  return out;
}

}  // namespace bulkhead::inspect
