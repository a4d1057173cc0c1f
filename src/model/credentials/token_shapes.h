#pragma once

#include <algorithm>
#include <bitset>
#include <string_view>

// What a credential's value looks like. The gate calls these for every message, so they are inline, and are
// compiled for speed along with it.
namespace bulkhead::credentials {

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline size_t distinct_bytes(std::string_view value) {
  std::bitset<256> seen;
  for (const unsigned char c : value) seen.set(c);
  return seen.count();
}

// Random text often changes between digits, capitals and small letters; words and names seldom do.
inline size_t class_changes(std::string_view value) {
  size_t changes = 0;
  int previous = 0;
  for (const char c : value) {
    const int current = is_digit(c) ? 1 : c >= 'A' && c <= 'Z' ? 2 : c >= 'a' && c <= 'z' ? 3 : 0;
    if (previous != 0 && current != 0 && previous != current) ++changes;
    previous = current;
  }
  return changes;
}

enum class RandomTest {
  // For a word that only its look marks as a token, among package and folder names that are long too. Masked
  // text is pinned in users' locks: changing this test makes their entries ask for approval again.
  unmarked_word,
  // For a value that is already taken for a credential: whether it is so unusual that meeting it in another
  // message can be no accident. So it asks less.
  known_credential,
};

inline bool looks_random(std::string_view value, RandomTest test) {
  if (test == RandomTest::known_credential) {
    if (value.size() < 16 || distinct_bytes(value) < 8) return false;
    return value.size() >= 32 || class_changes(value) >= 4 || distinct_bytes(value) >= 15;
  }
  constexpr std::string_view kPrefixes[] = {"ghp_", "gho_", "ghs_", "github_pat_", "glpat-",
                                            "sk-",  "sk_",  "xox",  "AKIA"};
  const auto begins_it = [&](std::string_view prefix) { return value.starts_with(prefix); };
  return (value.size() >= 12 && std::ranges::any_of(kPrefixes, begins_it)) ||
         (value.size() >= 20 && class_changes(value) >= 6);
}

// The credential at the start of `rest`, which follows words such as "password =" in running text. Empty if
// what is there reads as code or as an ordinary word.
inline std::string_view assigned_value(std::string_view rest) {
  const std::string_view value = rest.substr(0, rest.find_first_of(" \t\r\n\"'`,;&@<>"));
  const bool plausible = value.size() >= 8 && value.find_first_of("()[]{}") == std::string_view::npos &&
                         std::ranges::any_of(value, is_digit) && distinct_bytes(value) >= 6;
  return plausible ? value : std::string_view();
}

// Whether a token is one of the stand-ins that documentation shows: "ghp_xxxxxxxxxxxx", "AKIA...EXAMPLE".
inline bool is_example_token(std::string_view token) {
  const std::string_view end = token.substr(token.size() - std::min<size_t>(token.size(), 12));
  return end.find_first_not_of("xX") == std::string_view::npos || end.ends_with("EXAMPLE");
}

}  // namespace bulkhead::credentials
