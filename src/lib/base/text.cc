#include "lib/base/text.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <numeric>
#include <tuple>

#include "lib/base/fd.h"

namespace bulkhead {
namespace {

char lower_letter(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substituted = diagonal + (lower_letter(c) == lower_letter(right[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substituted, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// Controls, and Unicode's default-ignorable code points, which take no room on a screen.
bool is_unseen(char32_t c) {
  constexpr auto kRanges = std::to_array<std::pair<char32_t, char32_t>>({{0, 0x1f},
                                                                         {0x7f, 0x9f},
                                                                         {0xad, 0xad},
                                                                         {0x34f, 0x34f},
                                                                         {0x61c, 0x61c},
                                                                         {0x115f, 0x1160},
                                                                         {0x17b4, 0x17b5},
                                                                         {0x180b, 0x180f},
                                                                         {0x200b, 0x200f},
                                                                         {0x2028, 0x202e},
                                                                         {0x2060, 0x206f},
                                                                         {0x3164, 0x3164},
                                                                         {0xfe00, 0xfe0f},
                                                                         {0xfeff, 0xfeff},
                                                                         {0xffa0, 0xffa0},
                                                                         {0xfff0, 0xfffb},
                                                                         {0x1bca0, 0x1bca3},
                                                                         {0x1d173, 0x1d17a},
                                                                         {0xe0000, 0xe0fff}});
  if (c >= 0x20 && c < 0x7f) return false;
  return std::ranges::any_of(kRanges, [c](auto range) { return c >= range.first && c <= range.second; });
}

}  // namespace

std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string text;
  for (const auto& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string replaced;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != std::string_view::npos;) {
    replaced.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return replaced.append(text);
}

std::string ascii_lower(std::string_view text) {
  std::string lowered(text);
  for (char& c : lowered) c = lower_letter(c);
  return lowered;
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lower_letter, lower_letter);
}

std::optional<int64_t> parse_integer(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  size_t p = 0;
  size_t star = std::string_view::npos;
  size_t resume = 0;
  for (size_t t = 0; t < text.size();) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      resume = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++resume;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::optional<std::string> nearest_word(std::string_view word, const Strings& candidates) {
  std::optional<std::string> nearest;
  size_t best = std::min(word.size(), std::max<size_t>(3, (word.size() / 2) + 1));
  for (const auto& candidate : candidates) {
    if (const size_t distance = edit_distance(word, candidate); distance < best) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

char32_t take_code_point(std::string_view& text) {
  constexpr std::array<char32_t, 4> kSmallest = {0, 0x80, 0x800, 0x10000};
  const unsigned char lead = text.front();
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < more) return kBadUtf8;
  char32_t c = lead & (0x3f >> more);
  for (const unsigned char byte : text.substr(0, more)) {
    if ((byte & 0xc0) != 0x80) return kBadUtf8;
    c = (c << 6) | (byte & 0x3f);
  }
  if (c < kSmallest[more] || c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff)) return kBadUtf8;
  text.remove_prefix(more);
  return c;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_code_point(text) == kBadUtf8) return false;
  }
  return true;
}

void append_utf8(std::string& text, char32_t code_point) {
  constexpr std::array<char32_t, 4> kLead = {0, 0xc0, 0xe0, 0xf0};
  int more = code_point >= 0x10000 ? 3 : code_point >= 0x800 ? 2 : code_point >= 0x80 ? 1 : 0;
  text += static_cast<char>(kLead[more] | (code_point >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80 | ((code_point >> (6 * more)) & 0x3f));
}

std::string visible(std::string_view text, size_t limit) {
  std::string shown;
  while (!text.empty()) {
    if (shown.size() >= limit) return shown + "…";
    const unsigned char lead = text.front();
    const char32_t c = take_code_point(text);
    if (c == kBadUtf8) {
      shown += fmt::format("\\x{:02x}", lead);
    } else if (c == '\n' || c == '\t') {
      shown += c == '\n' ? "\\n" : "\\t";
    } else if (is_unseen(c)) {
      shown += fmt::format("\\u{{{:x}}}", static_cast<uint32_t>(c));
    } else {
      append_utf8(shown, c);
    }
  }
  return shown;
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@,";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string_view::npos) return std::string(word);
  return fmt::format("'{}'", replace_all(word, "'", "'\\''"));
}

std::string format_time(int64_t unix_milliseconds) {
  // Not gmtime, which opens the time zone file: a confined process cannot.
  namespace chrono = std::chrono;
  const chrono::sys_time<chrono::milliseconds> time{chrono::milliseconds(unix_milliseconds)};
  const auto midnight = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(midnight);
  const chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

int64_t unix_milliseconds() {
  const auto elapsed = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
}

void say_line(std::string_view line) {
  std::ignore = write_all(STDERR_FILENO, fmt::format("bulkhead: {}\n", line));
}

}  // namespace bulkhead
