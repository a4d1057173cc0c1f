#include "model/policy/toml_errors.h"

#include <algorithm>

#include "lib/base/text.h"

namespace bulkhead::policy {
namespace {

constexpr long kMostDotsInLine = 2000;

// toml++ quotes what it stumbled on, which may be a token that lacks its quotation marks.
std::string explain(std::string_view description) {
  std::string text(description.substr(description.starts_with("Error while parsing") ? 12 : 0));
  if (text.contains("redefine")) return visible(text, 200) + "; keep one of the two";
  if (text.contains("escape sequence"))
    return "a backslash in \"...\" starts an escape; double it, or use '...'";
  if (text.contains("could not determine value type") || text.starts_with("parsing boolean") ||
      text.starts_with("parsing floating-point") || text.contains("integer")) {
    return "this is not a TOML value; put text in straight double quotes, and write true and false in lower "
           "case";
  }
  const size_t quote = text.find(", saw '");
  if (quote != std::string::npos && text.size() - quote > 16) text.erase(quote);
  return "not valid TOML: " + visible(text, 200);
}

// What goes wrong on the way from a web page or another tool, and is hard to see in an editor.
std::string_view pasting_mishap(std::string_view text, size_t line_number) {
  const auto lines = split(text, '\n');
  const std::string_view line = trim(lines[std::clamp<size_t>(line_number, 1, lines.size()) - 1]);
  if (line.starts_with("```")) return "this is a Markdown fence; remove the line";
  if (line.contains('\r')) return "the lines end in CR alone; save the file with LF or CRLF";
  if (line.contains("\u00a0")) return "the line has a no-break space; type an ordinary one";
  if (line.contains("\u201c") || line.contains("\u2018"))
    return "the line has curly quotes; type straight ones";
  return "";
}

}  // namespace

std::string explain_toml_error(std::string_view text, size_t line_number, std::string_view description) {
  const std::string_view mishap = pasting_mishap(text, line_number);
  return mishap.empty() ? explain(description) : std::string(mishap);
}

std::optional<size_t> find_overlong_line(std::string_view text) {
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') > kMostDotsInLine) return number;
  }
  return std::nullopt;
}

}  // namespace bulkhead::policy
