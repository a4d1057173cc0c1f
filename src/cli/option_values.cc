#include "cli/option_values.h"

#include <algorithm>
#include <ctime>

namespace bulkhead::cli {

Result<int64_t> time_option(const Arguments& arguments, std::string_view option) {
  if (!arguments.has(option)) return 0;
  const std::string text = arguments.value(option);
  for (const auto& [unit, seconds] : {std::pair{'s', 1}, {'m', 60}, {'h', 3600}, {'d', 86400}}) {
    const auto count = text.ends_with(unit) ? parse_integer(text.substr(0, text.size() - 1)) : std::nullopt;
    if (count && *count >= 0 && *count < INT32_MAX) {
      return std::max<int64_t>(1, unix_milliseconds() - (*count * seconds * 1000));
    }
  }
  const std::string spaced = replace_all(replace_all(text, "T", " "), "Z", "");
  for (const char* format : {"%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"}) {
    tm fields{};
    const char* end = ::strptime(spaced.c_str(), format, &fields);
    if (end == nullptr) continue;
    const std::string_view rest = end;
    const auto milliseconds =
        rest.size() == 4 && rest[0] == '.' ? parse_integer(rest.substr(1)) : std::nullopt;
    if (rest.empty() || milliseconds)
      return std::max<int64_t>(1, (::timegm(&fields) * 1000) + milliseconds.value_or(0));
  }
  return fail_usage(
      "--{} takes an age such as 15m, 2h or 7d, or a UTC time such as 2026-01-31T12:00, not '{}'", option,
      visible(text));
}

Result<uint64_t> count_option(const Arguments& arguments, std::string_view option, uint64_t otherwise) {
  if (!arguments.has(option)) return otherwise;
  const auto count = parse_integer(arguments.value(option));
  if (count && *count >= 0) return *count;
  return fail_usage("--{} takes a whole number, not '{}'", option, visible(arguments.value(option)));
}

}  // namespace bulkhead::cli
