#include "confined/fetcher/challenge_parser.h"

#include <algorithm>

namespace bulkhead::auth {
namespace {

void skip_any_of(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

std::string_view take_until(std::string_view& text, std::string_view characters) {
  const std::string_view word = text.substr(0, text.find_first_of(characters));
  text.remove_prefix(word.size());
  return word;
}

std::string take_parameter_value(std::string_view& text) {
  if (!text.starts_with('"')) return std::string(take_until(text, ", \t"));
  std::string value;
  size_t at = 1;
  for (; at < text.size() && text[at] != '"'; ++at) {
    if (text[at] == '\\' && at + 1 < text.size()) ++at;
    value += text[at];
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

}  // namespace

Challenge parse_challenge(std::string_view header) {
  Challenge challenge;
  bool in_bearer = false;
  for (skip_any_of(header, ", \t"); !header.empty(); skip_any_of(header, ", \t")) {
    const std::string name = ascii_lower(take_until(header, "=, \t"));
    skip_any_of(header, " \t");
    if (!header.starts_with('=')) {
      in_bearer = name == "bearer";
      continue;
    }
    header.remove_prefix(1);
    skip_any_of(header, " \t");
    const std::string value = take_parameter_value(header);
    if (!in_bearer) continue;
    if (name == "error") challenge.error = visible(value, Challenge::kLongestError);
    if (name == "resource_metadata") challenge.resource_metadata = visible(value, Challenge::kLongestUrl);
    if (name == "scope") challenge.scopes = parse_scopes(value);
  }
  return challenge;
}

Challenge challenge_in(const http::Headers& headers) {
  Strings values;
  for (const http::Header& field : headers.fields) {
    if (equal_ignoring_case(field.name, "WWW-Authenticate")) values.push_back(field.value);
  }
  return parse_challenge(join(values, ", "));
}

}  // namespace bulkhead::auth
