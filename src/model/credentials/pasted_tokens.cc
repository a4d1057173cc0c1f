#include "model/credentials/pasted_tokens.h"

#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "model/credentials/credential_names.h"
#include "model/credentials/masking.h"
#include "model/credentials/url_login.h"

namespace bulkhead::credentials {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Values such as "true" and "1", which are no credential whatever their name.
bool is_setting(std::string_view value) {
  const std::string lowered = ascii_lower(value);
  return value.empty() || lowered == "true" || lowered == "false" || lowered == "none" ||
         (value.size() <= 3 && parse_integer(value));
}

// Whether it is a path. A key in base64 may start with a slash too, but usually has a "+" or "=".
bool is_location(std::string_view value) {
  return looks_like_path(value) && (!value.starts_with('/') || value.find_first_of("+=") == kNone);
}

bool would_be_masked(std::string_view word) { return !word.contains("${") && mask_tokens(word) != word; }

// The value as one token, less a scheme such as "Bearer ", which is no secret.
Token whole_value(std::string_view name, std::string_view value) {
  size_t begin = 0;
  for (const std::string_view scheme : {"Bearer ", "Basic ", "Token "}) {
    if (value.size() > scheme.size() && equal_ignoring_case(value.substr(0, scheme.size()), scheme))
      begin = scheme.size();
  }
  return {begin, value.size() - begin, name.empty() ? "TOKEN" : variable_name_for(name)};
}

// Adds those of `more`, found `offset` bytes into the text, that overlap no token found before.
void add_shifted(std::vector<Token>& tokens, std::vector<Token> more, size_t offset) {
  for (auto& token : more) {
    token.begin += offset;
    const auto overlaps = [&](const Token& other) {
      return token.begin < other.begin + other.size && other.begin < token.begin + token.size;
    };
    if (std::ranges::none_of(tokens, overlaps)) tokens.push_back(std::move(token));
  }
}

// Calls `visit(part, offset)` for each run between the separators.
void for_each_part(std::string_view text, std::string_view separators, auto visit) {
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(separators, at), text.size());
    if (end > at) visit(text.substr(at, end - at), at);
    at = end + 1;
  }
}

// A URL, a connection string, JSON or a line for a shell.
std::vector<Token> find_in_parts(std::string_view text) {
  std::vector<Token> tokens = find_url_password(text);
  std::string_view label;  // A part such as `--token` or `"key":`, which names the next one.
  for_each_part(text, "?&;, \"'", [&](std::string_view part, size_t at) {
    if (part.find_first_not_of(":{}[]") == kNone || part == "Bearer" || part == "Basic") return;
    const size_t equals = part.find('=');
    const bool is_pair = label.empty() && equals != kNone;
    const std::string_view name = is_pair ? part.substr(0, equals) : label;
    const std::string_view value = is_pair ? part.substr(equals + 1) : part;
    if (is_credential_name(name, NameTest::to_extract) && !is_setting(value) && !is_location(value) &&
        !value.starts_with('-')) {
      add_shifted(tokens, {whole_value(name, value)}, at + part.size() - value.size());
    }
    const bool is_label =
        part.starts_with('-') || part.ends_with(':') || text.substr(at + part.size()).starts_with("\":");
    label = is_label && equals == kNone && is_credential_name(part, NameTest::to_extract) ? part : "";
  });
  for_each_part(text, "/?&;,=:@ \"'", [&](std::string_view part, size_t at) {
    if (would_be_masked(part)) add_shifted(tokens, {whole_value("", part)}, at);
  });
  std::ranges::sort(tokens, {}, &Token::begin);
  return tokens;
}

}  // namespace

bool looks_like_path(std::string_view value) {
  constexpr std::array kStarts = {"/", "~/", "./", "../", "${workspace}"};
  return value == "~" || value == "." || value == ".." ||
         std::ranges::any_of(kStarts, [&](const char* start) { return value.starts_with(start); });
}

std::vector<Token> find_url_password(std::string_view value) {
  const auto login = find_url_login(value, LoginEnd::before_path);
  if (!login) return {};
  const size_t password = login->password.value_or(login->end);
  if (password < login->end) return {{password, login->end - password, "PASSWORD"}};
  const size_t size = login->end - login->begin;
  if (would_be_masked(value.substr(login->begin, size))) return {{login->begin, size, "TOKEN"}};
  return {};
}

std::vector<Token> find_tokens(std::string_view name, std::string_view value) {
  if (is_setting(value) || is_location(value)) return {};
  if (is_credential_name(name, NameTest::to_extract)) return {whole_value(name, value)};

  // NAME=VALUE, --flag=VALUE or "Header: VALUE".
  const size_t mark = value.find_first_of("=:");
  const std::string_view label = value.substr(0, mark);
  if (mark != kNone && label.find_first_of("/ \"{") == kNone && !value.substr(mark).starts_with("://") &&
      !value.contains(';') && (value[mark] == ':' || !value.contains(' ')) && !would_be_masked(label)) {
    const size_t rest = std::min(value.find_first_not_of(' ', mark + 1), value.size());
    std::vector<Token> tokens;
    add_shifted(tokens, find_tokens(label, value.substr(rest)), rest);
    return tokens;
  }
  if (value.contains("://") || value.find_first_of("; \"") != kNone) return find_in_parts(value);
  if (variable_name_for(name).ends_with("_ID") || !would_be_masked(value)) return {};
  return {whole_value(name, value)};
}

NamedValue named_argument(const Strings& command, size_t at) {
  const std::string_view word = command[at];
  const size_t mark = word.find_first_of("=:");
  if (mark != kNone && is_credential_name(word.substr(0, mark), NameTest::to_extract))
    return {word.substr(0, mark), trim(word.substr(mark + 1))};
  return {flag_before(command, at), word};
}

}  // namespace bulkhead::credentials
