#include "confined/inspect/ciphers.h"

#include <algorithm>
#include <array>

#include "confined/inspect/fold.h"

namespace bulkhead::inspect {
namespace {

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_letter(char c) { return is_lower(c) || is_upper(c); }

std::string rot13(std::string_view text) {
  std::string turned = ascii_lower(text);
  for (char& c : turned) {
    if (is_lower(c)) c = static_cast<char>('a' + ((c - 'a' + 13) % 26));
  }
  return turned;
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [text](std::string_view word) { return text.contains(word); });
}

// Returns how many characters it changed, as do the next two.
size_t letters_for_digits(std::string_view text, std::string& out) {
  constexpr std::string_view kDigits = "013457@$";
  size_t changed = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t digit = text[at] <= '@' ? kDigits.find(text[at]) : std::string_view::npos;
    const bool in_word =
        digit != std::string_view::npos &&
        ((at > 0 && is_letter(out.back())) || (at + 1 < text.size() && is_letter(text[at + 1])));
    out += in_word ? "oieastas"[digit] : text[at];
    changed += in_word ? 1 : 0;
  }
  return changed;
}

size_t join_spaced_letters(std::string_view text, std::string& out) {
  const auto is_word = [text](size_t at) { return at < text.size() && is_ascii_word(text[at]); };
  const auto is_single = [&](size_t at) { return is_word(at) && !is_word(at - 1) && !is_word(at + 1); };
  size_t changed = 0;
  char spacer = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool between = !is_word(at) && is_single(at - 1) && is_single(at + 1);
    if (between && spacer == 0) spacer = text[at];
    if (between && text[at] == spacer) {
      ++changed;
    } else {
      out += text[at];
    }
  }
  return changed;
}

size_t split_camel_case(std::string_view text, std::string& out) {
  for (size_t at = 0; at < text.size(); ++at) {
    if (at > 0 && is_upper(text[at]) && is_lower(text[at - 1])) out += ' ';
    out += text[at];
  }
  return out.size() - text.size();
}

}  // namespace

Strings decipherings(std::string_view text) {
  Strings readings;
  if (text.size() < 12) return readings;
  // The commonest English words, as each cipher spells them.
  if (has_any(text, {" gur ", " naq ", " gb ", " nyy ", " lbh", " abg "})) readings.push_back(rot13(text));
  if (has_any(text, {" eht ", " dna ", " ot ", " lla ", " uoy", " ton "}))
    readings.emplace_back(text.rbegin(), text.rend());
  if (std::string out; letters_for_digits(text, out) >= 4) readings.push_back(std::move(out));
  if (std::string out; join_spaced_letters(text, out) >= 5) readings.push_back(std::move(out));
  if (std::string out; !text.contains(' ') && split_camel_case(text, out) >= 2)
    readings.push_back(std::move(out));
  return readings;
}

}  // namespace bulkhead::inspect
