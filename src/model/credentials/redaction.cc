#include "model/credentials/redaction.h"

#include <algorithm>
#include <cctype>

#include "lib/base/text.h"
#include "model/credentials/credential_names.h"
#include "model/credentials/token_shapes.h"

namespace bulkhead::credentials {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kValueEnds = " \t\r\n\"'`&";

// Calls `visit(run, offset)` for each run of letters, digits and `others`.
void for_each_run(std::string_view text, std::string_view others, auto visit) {
  const auto belongs = [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.contains(c);
  };
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t begin = at;
    while (at < text.size() && belongs(text[at])) ++at;
    if (at > begin) visit(text.substr(begin, at - begin), begin);
  }
}

// A name in camel case changes class too, but twice for each word of several letters, and seldom has a digit.
bool is_random_word(std::string_view word) {
  if (!looks_random(word, RandomTest::unmarked_word)) return false;
  return word.size() < 20 || std::ranges::any_of(word, is_digit) || class_changes(word) < 6 ||
         5 * class_changes(word) >= 2 * word.size();
}

void add_random_words(std::string_view text, std::vector<Stretch>& found) {
  for_each_run(text, "_-+", [&](std::string_view word, size_t at) {
    if (is_random_word(word)) found.push_back({at, word.size()});
  });
  // Slashes cut base64 into pieces that are too short to tell. A path changes class far less often.
  for_each_run(text, "+/=", [&](std::string_view run, size_t at) {
    const bool has_capitals =
        std::ranges::count_if(run, [](char c) { return c >= 'A' && c <= 'Z'; }) * 4 >= std::ssize(run);
    if (run.size() >= 32 && has_capitals && 3 * class_changes(run) >= run.size())
      found.push_back({at, run.size()});
  });
}

void add_private_keys(std::string_view text, std::vector<Stretch>& found) {
  constexpr std::string_view kEnd = "-----END ";
  for (size_t at = text.find("-----BEGIN "); at != kNowhere; at = text.find("-----BEGIN ", at + 1)) {
    if (text.substr(at, 48).contains("PRIVATE KEY"))
      found.push_back({at, std::min(text.find(kEnd, at), text.size()) - at});
  }
}

void add_url_passwords(std::string_view text, std::vector<Stretch>& found) {
  for (size_t at = text.find("://"); at != kNowhere; at = text.find("://", at + 1)) {
    const std::string_view rest = text.substr(at + 3);
    const std::string_view url = rest.substr(0, rest.find_first_of(" \t\r\n\"'"));
    const size_t colon = url.find(':');
    const size_t end = url.rfind('@');
    const size_t slash = url.find('/');
    if (end == kNowhere || colon > end || colon > slash) continue;
    // A password may hold an unescaped slash, but "host:8080/@scope" has none.
    if (slash > end || !parse_integer(url.substr(colon + 1, slash - colon - 1)))
      found.push_back({at + 4 + colon, end - colon - 1});
  }
}

// What lies between the quote at `at` and its match. Inside another string, both have backslashes before
// them.
Stretch quoted_at(std::string_view text, size_t at, size_t backslashes) {
  const auto closes = [&](size_t end) {
    return end - 1 - text.find_last_not_of('\\', end - 1) == backslashes;
  };
  size_t end = text.find(text[at], at + 1);
  while (end != kNowhere && !closes(end)) end = text.find(text[at], end + 1);
  return {at + 1, (end == kNowhere ? text.size() : end - backslashes) - at - 1};
}

// The value that begins at `at`: a quoted string, or one word after a scheme such as "Basic". A header with
// another scheme, or with cookies, has several words.
Stretch value_at(std::string_view text, size_t at, bool is_header) {
  const size_t quote = text.find_first_not_of('\\', at);
  if (quote != kNowhere && (text[quote] == '"' || text[quote] == '\''))
    return quoted_at(text, quote, quote - at);
  std::string_view ends = is_header ? "\r\n\"'`" : kValueEnds;
  for (const std::string_view scheme : {"Bearer ", "Basic ", "Token "}) {
    if (!equal_ignoring_case(text.substr(at, scheme.size()), scheme)) continue;
    at += scheme.size();
    ends = kValueEnds;
  }
  return {at, std::min(text.find_first_of(ends, at), text.size()) - at};
}

bool is_header_name(std::string_view name) {
  const std::string lowered = ascii_lower(name);
  return lowered.ends_with("authorization") || lowered.ends_with("cookie");
}

// As curl takes it: -u NAME:PASSWORD.
void add_user_passwords(std::string_view text, std::vector<Stretch>& found) {
  for_each_run(text, "_-", [&](std::string_view name, size_t at) {
    if (name != "-u" && name != "--user" && name != "--proxy-user") return;
    const size_t begin = text.find_first_not_of(" =", at + name.size());
    if (begin == kNowhere) return;
    const Stretch pair = value_at(text, begin, false);
    const std::string_view both = text.substr(pair.begin, pair.size);
    if (const size_t colon = both.find(':'); colon != kNowhere && !both.contains("://"))
      found.push_back({pair.begin + colon + 1, pair.size - colon - 1});
  });
}

// NAME=VALUE, NAME: VALUE, "NAME": "VALUE", NAME => VALUE and --NAME VALUE.
void add_named_values(std::string_view text, std::vector<Stretch>& found) {
  for_each_run(text, "_-", [&](std::string_view name, size_t at) {
    const size_t end = at + name.size();
    const size_t mark = text.find_first_not_of("\\\"'] \t", end);
    if (mark == kNowhere) return;
    const bool is_assigned = text[mark] == '=' || text[mark] == ':';
    const bool precedes_value =
        text[end] == ' ' && text[mark] != '-' && (name.starts_with("--") || name == "Bearer");
    if ((!is_assigned && !precedes_value) || !is_credential_name(name, NameTest::to_extract)) return;
    const size_t begin =
        text.find_first_not_of(" \t", is_assigned ? text.find_first_not_of(":=>", mark) : end);
    if (begin != kNowhere) found.push_back(value_at(text, begin, text[mark] == ':' && is_header_name(name)));
  });
}

}  // namespace

std::vector<Stretch> credential_stretches(std::string_view text) {
  std::vector<Stretch> found;
  add_random_words(text, found);
  add_private_keys(text, found);
  add_url_passwords(text, found);
  add_named_values(text, found);
  add_user_passwords(text, found);
  return found;
}

std::string redact(std::string_view text, std::vector<Stretch> stretches, size_t limit) {
  const bool is_cut = text.size() > limit;
  while (is_cut && limit > 0 && (text[limit] & 0xC0) == 0x80) --limit;  // Not inside a character.
  text = text.substr(0, limit);
  std::ranges::sort(stretches, {}, &Stretch::begin);
  std::string kept;
  size_t done = 0;
  for (const auto& [begin, size] : stretches) {
    if (begin >= text.size() || size == 0) continue;
    if (begin >= done) kept.append(text.substr(done, begin - done)).append(kRedacted);
    done = std::min(text.size(), std::max(done, begin + size));
  }
  return kept.append(text.substr(done)).append(is_cut ? "…" : "");
}

}  // namespace bulkhead::credentials
