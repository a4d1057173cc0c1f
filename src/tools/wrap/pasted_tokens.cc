#include "tools/wrap/pasted_tokens.h"

#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "model/policy/token_masking.h"
#include "tools/wrap/placeholders.h"

namespace bulkhead::wrap {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool is_setting(std::string_view value) {
  const std::string lowered = ascii_lower(value);
  return value.empty() || lowered == "true" || lowered == "false" || lowered == "none" ||
         (value.size() <= 3 && parse_integer(value));
}

// A key in base64 may start with a slash too.
bool is_location(std::string_view value) {
  return looks_like_path(value) && (!value.starts_with('/') || value.find_first_of("+=") == kNone);
}

bool is_random(std::string_view word) { return !word.contains("${") && policy::mask_tokens(word) != word; }

// Without a scheme such as "Bearer ", which is no secret.
Token whole(std::string_view name, std::string_view value) {
  size_t begin = 0;
  for (const std::string_view scheme : {"Bearer ", "Basic ", "Token "}) {
    if (value.size() > scheme.size() && equal_ignoring_case(value.substr(0, scheme.size()), scheme))
      begin = scheme.size();
  }
  return {begin, value.size() - begin, name.empty() ? "TOKEN" : variable_name_for(name)};
}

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
  std::string_view announced;  // "--token" or "key": names the next part.
  for_each_part(text, "?&;, \"'", [&](std::string_view part, size_t at) {
    if (part.find_first_not_of(":{}[]") == kNone || part == "Bearer" || part == "Basic") return;
    const size_t equals = part.find('=');
    const bool is_pair = announced.empty() && equals != kNone;
    const std::string_view name = is_pair ? part.substr(0, equals) : announced;
    const std::string_view value = is_pair ? part.substr(equals + 1) : part;
    if (is_credential_name(name) && !is_setting(value) && !is_location(value) && !value.starts_with('-')) {
      add_shifted(tokens, {whole(name, value)}, at + part.size() - value.size());
    }
    const bool is_label =
        part.starts_with('-') || part.ends_with(':') || text.substr(at + part.size()).starts_with("\":");
    announced = is_label && equals == kNone && is_credential_name(part) ? part : "";
  });
  for_each_part(text, "/?&;,=:@ \"'", [&](std::string_view part, size_t at) {
    if (is_random(part)) add_shifted(tokens, {whole("", part)}, at);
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

bool is_credential_name(std::string_view name) {
  constexpr std::array kEndings = {"TOKEN",      "SECRET", "PASSWORD",     "PASSWD",
                                   "PASSPHRASE", "APIKEY", "AUTHORIZATION"};
  constexpr std::array kWords = {"KEY",  "KEYS",   "PAT",        "PASS",        "PWD",
                                 "AUTH", "COOKIE", "CREDENTIAL", "CREDENTIALS", "BEARER"};
  constexpr std::array kAbout = {"URL",     "URI",   "PATH",     "FILE", "DIR",    "TYPE",     "MODE",
                                 "METHOD",  "HOST",  "PORT",     "NAME", "USER",   "USERNAME", "TTL",
                                 "TIMEOUT", "LIMIT", "ENDPOINT", "SOCK", "PREFIX", "SCOPES"};
  const std::string normal = variable_name_for(name);
  const auto words = split(normal, '_');
  if (name.contains("://") || std::ranges::find(kAbout, words.back()) != kAbout.end()) return false;
  return std::ranges::any_of(words, [&](std::string_view word) {
    return std::ranges::find(kWords, word) != kWords.end() ||
           std::ranges::any_of(kEndings, [&](const char* ending) { return word.ends_with(ending); });
  });
}

std::vector<Token> find_url_password(std::string_view value) {
  const size_t scheme = value.find("://");
  if (scheme == kNone) return {};
  const size_t start = scheme + 3;
  const size_t at = value.substr(0, value.find_first_of("/ ", start)).rfind('@');
  if (at == kNone || at < start) return {};
  // The colon of a ${env:NAME} in the user's place is not the one before the password.
  const size_t colon =
      value.find(':', value.substr(start).starts_with("${") ? value.find('}', start) : start);
  if (colon < at - 1) return {{colon + 1, at - colon - 1, "PASSWORD"}};
  if (is_random(value.substr(start, at - start))) return {{start, at - start, "TOKEN"}};
  return {};
}

std::vector<Token> find_tokens(std::string_view name, std::string_view value) {
  if (is_setting(value) || is_location(value)) return {};
  if (is_credential_name(name)) return {whole(name, value)};

  // NAME=VALUE, --flag=VALUE or "Header: VALUE".
  const size_t mark = value.find_first_of("=:");
  const std::string_view label = value.substr(0, mark);
  if (mark != kNone && label.find_first_of("/ \"{") == kNone && !value.substr(mark).starts_with("://") &&
      !value.contains(';') && (value[mark] == ':' || !value.contains(' ')) && !is_random(label)) {
    const size_t rest = std::min(value.find_first_not_of(' ', mark + 1), value.size());
    std::vector<Token> tokens;
    add_shifted(tokens, find_tokens(label, value.substr(rest)), rest);
    return tokens;
  }
  if (value.contains("://") || value.find_first_of("; \"") != kNone) return find_in_parts(value);
  if (variable_name_for(name).ends_with("_ID") || !is_random(value)) return {};
  return {whole(name, value)};
}

}  // namespace bulkhead::wrap
