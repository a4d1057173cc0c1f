#include "confined/inspect/credential_finder.h"

#include <algorithm>
#include <bitset>

#include "confined/inspect/fold.h"
#include "confined/inspect/rule_tables.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kLongestCredential = 512;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_token_character(char c) { return is_ascii_word(c) || c == '_' || c == '-'; }

size_t distinct_bytes(std::string_view value) {
  std::bitset<256> seen;
  for (const unsigned char c : value) seen.set(c);
  return seen.count();
}

// What follows "password =", unless it reads as code or as a word.
std::string_view assigned_value(std::string_view rest) {
  rest = rest.substr(0, kLongestCredential);
  const std::string_view value = rest.substr(0, rest.find_first_of(" \t\r\n\"'`,;&@<>"));
  const bool plausible = value.size() >= 8 && value.find_first_of("()[]{}") == std::string_view::npos &&
                         std::ranges::any_of(value, is_digit) && distinct_bytes(value) >= 6;
  return plausible ? value : std::string_view();
}

bool is_filler(std::string_view value) {
  const std::string_view end = value.substr(value.size() - 12);
  return end.find_first_not_of("xX") == std::string_view::npos || end.ends_with("EXAMPLE");
}

}  // namespace

Result<CredentialFinder> CredentialFinder::create() {
  Engine engine = TRY(Engine::create(Database::credentials));
  return CredentialFinder(std::move(engine));
}

std::vector<FoundCredential> CredentialFinder::find(std::string_view text) {
  std::vector<FoundCredential> found;
  for (const Occurrence& occurrence : engine_.find(text)) {
    const std::string_view format = rule_tables().credentials[occurrence.id].name;
    const std::string_view rest = text.substr(occurrence.end, kLongestCredential);
    if (format.empty()) {
      if (const auto value = assigned_value(rest); !value.empty()) found.push_back({format, value});
      continue;
    }
    const size_t end = occurrence.end + (std::ranges::find_if_not(rest, is_token_character) - rest.begin());
    const std::string_view value = text.substr(occurrence.begin, end - occurrence.begin);
    if (!is_filler(value)) found.push_back({format, value});
  }
  return found;
}

bool is_long_and_random(std::string_view value) {
  if (value.size() < 16 || distinct_bytes(value) < 8) return false;
  if (value.size() >= 32) return true;
  // Random text often changes between digits, capitals and small letters; words and names seldom do.
  const auto kind = [](char c) {
    return is_digit(c) ? 0 : c >= 'A' && c <= 'Z' ? 1 : c >= 'a' && c <= 'z' ? 2 : 3;
  };
  size_t changes = 0;
  for (size_t at = 1; at < value.size(); ++at) {
    changes +=
        kind(value[at]) != kind(value[at - 1]) && kind(value[at]) != 3 && kind(value[at - 1]) != 3 ? 1 : 0;
  }
  return changes >= 4 || distinct_bytes(value) >= 15;
}

}  // namespace bulkhead::inspect
