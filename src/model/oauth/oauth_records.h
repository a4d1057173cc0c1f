#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.h"

// What a remote server and its authorization server said, as a confined process parsed it. Every value is
// theirs: within_bounds() limits its size and alphabet, and host/oauth decides whether to believe it.
namespace bulkhead::auth {

inline constexpr size_t kLargestDocument = size_t{1} << 20;
inline constexpr size_t kLongestValue = size_t{64} << 10;  // A URL, a token or a client's id.
inline constexpr size_t kMostIssuers = 100;

// The well-formed words of a space-separated list (RFC 6749, section 3.3), each once.
Strings parse_scopes(std::string_view text);
Strings merge_scopes(const Strings& first, const Strings& second);

// What a WWW-Authenticate header asks of a Bearer client. Its strings have been through visible().
struct Challenge {
  static constexpr size_t kLongestError = 100;
  static constexpr size_t kLongestUrl = 4096;

  std::string error;              // "invalid_token", "insufficient_scope"
  std::string resource_metadata;  // A URL, unchecked.
  Strings scopes;

  bool lacks_scope() const { return error == "insufficient_scope"; }
  bool within_bounds() const;
  bool operator==(const Challenge&) const = default;
};

// RFC 9728.
struct ResourceMetadata {
  std::string resource;
  Strings issuers;
  Strings scopes;

  bool within_bounds() const;
};

// The ways in which a client may authenticate at the token endpoint. All are set if the server lists none.
struct ClientMethods {
  bool none = true;
  bool secret_basic = true;
  bool secret_post = true;
};

enum class Pkce { not_stated, without_s256, s256 };
constexpr auto spellings(Pkce /*any*/) {
  return std::to_array<std::string_view>({"not_stated", "without_s256", "s256"});
}

// RFC 8414, or OpenID discovery.
struct IssuerMetadata {
  std::string issuer;
  std::string token_endpoint;
  std::optional<std::string> authorization_endpoint;
  std::optional<std::string> registration_endpoint;
  std::optional<std::string> revocation_endpoint;
  std::optional<std::string> device_endpoint;
  ClientMethods client_methods;
  Pkce pkce = Pkce::not_stated;
  bool sends_issuer = false;  // RFC 9207
  bool takes_metadata_documents = false;
  bool offers_offline_access = false;

  bool within_bounds() const;
};

// How bulkhead is known to one authorization server; also the answer to a registration (RFC 7591).
struct ClientIdentity {
  std::string id;
  std::string secret;  // Only one from dynamic registration: the policy's own is never stored.
  std::string method;  // "none", "client_secret_basic", "client_secret_post" or "private_key_jwt"

  bool within_bounds() const;
};

// RFC 6749, section 5.1.
struct Tokens {
  std::string access_token;
  std::string refresh_token;
  std::string type;
  int64_t lifetime_seconds = 0;  // As stated, so it may be negative or absurd.

  bool within_bounds() const;
};

// RFC 8628, section 3.2. The numbers are as stated, and zero if they were not.
struct DeviceCode {
  std::string device_code;
  std::string user_code;
  std::string verification_uri;
  std::string verification_uri_complete;
  int64_t lifetime_seconds = 0;
  int64_t interval_seconds = 0;

  bool within_bounds() const;
};

// RFC 6749, section 5.2. It is not cut short here: a credential that it quotes must be whole to be found and
// concealed.
struct OAuthError {
  std::string code;
  std::string description;

  bool within_bounds() const;
};

// The query with which the browser comes back from the authorization server (RFC 6749, section 4.1.2).
struct AuthorizationResponse {
  std::string state;
  std::string code;
  std::optional<std::string> issuer;
  std::optional<std::string> error;
  std::string error_description;
  bool repeats_parameter = false;

  bool within_bounds() const;
};

}  // namespace bulkhead::auth
