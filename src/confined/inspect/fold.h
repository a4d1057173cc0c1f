#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead::inspect {

// Gives one spelling to what reads alike: lower case, no accents, Latin letters for their look-alikes, and
// one space for each run of white space, word joiners and emphasis marks. Rules and text are folded alike.
class Folder {
 public:
  // Valid until the next call.
  std::string_view fold(std::string_view text);

  // The part of `text` that became bytes [begin, end) of its folded form.
  std::string_view unfold(std::string_view text, size_t begin, size_t end);

 private:
  struct Folded {
    char32_t from = 0;
    uint8_t size = 0;
    std::array<char, 11> bytes{};
  };

  const Folded& look_up(char32_t c);
  size_t fold_until(std::string_view& text, size_t enough);

  std::array<Folded, 256> recent_{};
  std::string buffer_;
};

// Whether `c` is a letter of another script, or a styled one, that can pass for a Latin letter.
bool imitates_latin(char32_t c);

inline bool is_ascii_word(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

}  // namespace bulkhead::inspect
