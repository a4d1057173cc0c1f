#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/result.h"

namespace bulkhead {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string ascii_lower(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);
std::optional<int64_t> parse_integer(std::string_view text);

// "*" matches any run of characters and "?" any one byte.
bool glob_matches(std::string_view pattern, std::string_view text);

// The candidate that `word` most likely misspells, if any is close.
std::optional<std::string> nearest_word(std::string_view word, const Strings& candidates);

// Consumes one character. Yields kBadUtf8, and consumes one byte, where the text is not UTF-8.
inline constexpr char32_t kBadUtf8 = 0x110000;
char32_t take_code_point(std::string_view& text);
bool is_utf8(std::string_view text);
void append_utf8(std::string& text, char32_t code_point);

// Text from a stranger, made safe to show: controls, invisible characters and bad bytes become \u{..} or
// \x.., and what lies past `limit` bytes becomes an ellipsis. The result is valid UTF-8 on one line.
std::string visible(std::string_view text, size_t limit = std::string::npos);

// One word of a command that we print for the user to paste.
std::string shell_quote(std::string_view word);

// "2026-01-31T12:00:00.000Z"
std::string format_time(int64_t unix_milliseconds);
int64_t unix_milliseconds();

// One line on stderr, prefixed "bulkhead: ".
void say_line(std::string_view line);
template <typename... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  say_line(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace bulkhead
