#include "model/oauth/oauth_records.h"

#include <algorithm>
#include <initializer_list>

namespace bulkhead::auth {
namespace {

constexpr size_t kMostScopes = 200;
constexpr size_t kLongestScope = 512;

// visible() stops once it is past its limit, which one escape and the ellipsis can overshoot.
constexpr size_t kVisibleOvershoot = 16;

bool is_scope(std::string_view word) {
  const auto allowed = [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; };
  return !word.empty() && word.size() <= kLongestScope && std::ranges::all_of(word, allowed);
}

bool are_scopes(const Strings& words) {
  return words.size() <= kMostScopes && std::ranges::all_of(words, is_scope);
}

bool is_shown_safely(const std::string& text, size_t limit) {
  return text.size() <= limit + kVisibleOvershoot && visible(text) == text;
}

// Values are stored as JSON, and one that is not UTF-8 would leave the file unreadable.
bool is_storable(std::string_view text) { return text.size() <= kLongestValue && is_utf8(text); }

bool are_storable(std::initializer_list<std::string_view> texts) {
  return std::ranges::all_of(texts, is_storable);
}

}  // namespace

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

bool Challenge::within_bounds() const {
  return is_shown_safely(error, kLongestError) && is_shown_safely(resource_metadata, kLongestUrl) &&
         are_scopes(scopes);
}

bool ResourceMetadata::within_bounds() const {
  return is_storable(resource) && issuers.size() <= kMostIssuers &&
         std::ranges::all_of(issuers, is_storable) && are_scopes(scopes);
}

bool IssuerMetadata::within_bounds() const {
  return are_storable({issuer, token_endpoint, authorization_endpoint.value_or(""),
                       registration_endpoint.value_or(""), revocation_endpoint.value_or(""),
                       device_endpoint.value_or("")});
}

bool ClientIdentity::within_bounds() const { return are_storable({id, secret, method}); }

bool Tokens::within_bounds() const { return are_storable({access_token, refresh_token, type}); }

bool DeviceCode::within_bounds() const {
  return are_storable({device_code, user_code, verification_uri, verification_uri_complete});
}

bool OAuthError::within_bounds() const { return code.size() + description.size() <= kLargestDocument; }

bool AuthorizationResponse::within_bounds() const {
  return state.size() + code.size() + issuer.value_or("").size() + error.value_or("").size() +
             error_description.size() <=
         kLongestValue;
}

}  // namespace bulkhead::auth
