#include "lib/http/http_date.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>
#include <vector>

#include "lib/base/text.h"

namespace bulkhead::http {
namespace {

constexpr int64_t kLongestWaitSeconds = int64_t{365} * 24 * 3600;
constexpr auto kMonthNames = std::to_array<std::string_view>(
    {"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"});

bool is_all_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::optional<int> short_number(std::string_view text, size_t least_digits, size_t most_digits) {
  if (!is_all_digits(text) || text.size() < least_digits || text.size() > most_digits) return std::nullopt;
  return static_cast<int>(parse_integer(text).value_or(0));
}

std::optional<int> seconds_of_day(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ':');
  if (parts.size() != 3) return std::nullopt;
  int seconds = 0;
  for (const std::string_view part : parts) {
    const int number = short_number(part, 1, 2).value_or(60);
    if (number > 59) return std::nullopt;
    seconds = seconds * 60 + number;
  }
  return seconds < 24 * 3600 ? std::optional(seconds) : std::nullopt;
}

}  // namespace

// As in RFC 6265, section 5.1.1, each word is the first part of a date that it fits and that is still
// missing.
std::optional<int64_t> parse_date(std::string_view text) {
  std::string words = ascii_lower(text);
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0 && c != ':'; }, ' ');
  std::optional<int> time;
  std::optional<int> day;
  std::optional<int> month;
  std::optional<int> year;
  const auto fill = [](std::optional<int>& part, std::optional<int> found) {
    if (part || !found) return false;
    part = found;
    return true;
  };
  for (const std::string_view word : split(words, ' ')) {
    const auto name = std::ranges::find(kMonthNames, word.substr(0, 3)) - kMonthNames.begin();
    if (fill(time, seconds_of_day(word)) || fill(day, short_number(word, 1, 2))) continue;
    if (name < 12 && fill(month, static_cast<int>(name) + 1)) continue;
    fill(year, short_number(word, 2, 4));
  }
  if (!time || !day || !month || !year) return std::nullopt;
  if (*year < 100) *year += *year < 70 ? 2000 : 1900;
  const auto date = std::chrono::year(*year) / *month / *day;
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count() + *time;
}

std::optional<std::chrono::seconds> retry_after(const Headers& headers) {
  const std::string_view value = trim(headers.get("Retry-After"));
  std::optional<int64_t> wait;
  if (is_all_digits(value)) {
    wait = parse_integer(value).value_or(kLongestWaitSeconds);
  } else if (const auto until = parse_date(value)) {
    // The server's own clock is used where it gives one, since ours may differ.
    wait = *until - parse_date(headers.get("Date")).value_or(unix_milliseconds() / 1000);
  }
  if (!wait) return std::nullopt;
  return std::chrono::seconds(std::clamp<int64_t>(*wait, 0, kLongestWaitSeconds));
}

}  // namespace bulkhead::http
