#include "host/oauth/challenge.h"

#include <algorithm>

namespace bulkhead::auth {
namespace {

constexpr size_t kMostScopes = 200;
constexpr size_t kLongestScope = 512;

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

bool is_scope(std::string_view word) {
  const auto allowed = [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; };
  return !word.empty() && word.size() <= kLongestScope && std::ranges::all_of(word, allowed);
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
    if (name == "error") challenge.error = value;
    if (name == "resource_metadata") challenge.resource_metadata = value;
    if (name == "scope") challenge.scopes = parse_scopes(value);
  }
  return challenge;
}

Strings parse_scopes(std::string_view text) {
  Strings scopes;
  for (const std::string_view word : split(text, ' ')) {
    if (scopes.size() == kMostScopes) break;
    if (is_scope(word) && std::ranges::find(scopes, word) == scopes.end()) scopes.emplace_back(word);
  }
  return scopes;
}

Strings merge_scopes(const Strings& first, const Strings& second) {
  return parse_scopes(join(first, " ") + " " + join(second, " "));
}

Json challenge_to_json(const Challenge& challenge) {
  // visible() leaves a sound value as it is, and makes any other valid JSON text.
  return JsonObject{{"error", visible(challenge.error, 100)},
                    {"resource_metadata", visible(challenge.resource_metadata, 4096)},
                    {"scope", join(challenge.scopes, " ")}};
}

Challenge challenge_from_json(const Json& json) {
  return {string_member(json, "error"), string_member(json, "resource_metadata"),
          parse_scopes(string_member(json, "scope"))};
}

}  // namespace bulkhead::auth
