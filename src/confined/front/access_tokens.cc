#include "confined/front/access_tokens.h"

#include <algorithm>
#include <optional>

#include "lib/base/hash.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr int64_t kProofLifetime = 60;
constexpr size_t kLongestSubject = 512;
constexpr int64_t kLifetimeWithoutExpiry = 3600;  // It bounds the streams that such a token opens.

// A list of strings, or one string. Scopes come as words in a string.
Strings claim_strings(json::Value claim, bool words = false) {
  Strings values;
  const std::string text = claim.text();
  for (const std::string_view part : words ? split(text, ' ') : std::vector<std::string_view>{text}) {
    if (!part.empty()) values.emplace_back(part);
  }
  for (const json::Value element : claim.is_array() ? claim : json::Value()) {
    // RFC 9068 lets groups and roles come in SCIM's form, {"value": NAME}.
    const json::Value name = element.is_object() ? element["value"] : element;
    if (name.is_string()) values.push_back(name.text());
  }
  return values;
}

// The claim of that very name, or else a nested one such as realm_access.roles.
json::Value claim_at(json::Value claims, std::string_view name) {
  if (claims[name]) return claims[name];
  for (const std::string_view key : split(name, '.')) claims = claims[key];
  return claims;
}

std::optional<int64_t> claim_time(json::Value claim) {
  const auto seconds = claim.number();
  if (!seconds) return std::nullopt;
  return static_cast<int64_t>(std::clamp(*seconds, 0.0, 1e15));
}

Result<> check_signature(const SignedToken& token, const KeySet& keys) {
  const std::string id = token.header.root()["kid"].text();
  const auto signed_it = [&](const PublicKey& key) {
    return (id.empty() || key.id() == id) && key.signed_this(token);
  };
  if (std::ranges::any_of(keys, signed_it)) return {};
  return Failure(Error{"no key of the issuer's signed it", ENOKEY});
}

bool same_endpoint(std::string_view claimed, std::string_view actual) {
  const auto left = net::parse_url(claimed);
  const auto right = net::parse_url(actual);
  return left && right && left->origin() == right->origin() && left->path == right->path;
}

bool is_from_issuer(json::Value claims, const policy::AuthSettings& auth) {
  return claims["iss"].equals(auth.issuer) || holds(auth.issuer_aliases, claims["iss"].text());
}

// Few issuers mark an access token in its header, but their other tokens give themselves away: Keycloak's by
// `typ`, Cognito's and Hydra's by `token_use`, ID tokens by their hashes, and logout tokens by `events`.
bool is_another_kind_of_token(json::Value claims) {
  const Strings kinds = {"id", "id_token", "refresh", "refresh_token", "offline", "logout"};
  return holds(kinds, ascii_lower(claims["typ"].text())) || holds(kinds, claims["token_use"].text()) ||
         claims["at_hash"] || claims["c_hash"] || claims["events"].is_object();
}

// The thumbprint of the DPoP key, if there is one. A member of `cnf` that is not a known way to bind a token
// is ignored (RFC 7800), such as Keycloak's kc-jkt-type.
Result<std::string> bound_key_of(json::Value claims) {
  const json::Value binding = claims["cnf"];
  std::string key = binding["jkt"].text();
  const Strings others = {"x5t#S256", "jwk", "jwe", "jku", "kid"};
  if ((binding && key.empty()) ||
      std::ranges::any_of(others, [&](const std::string& name) { return bool(binding[name]); })) {
    return fail("it is bound to something other than a DPoP key");
  }
  const auto says_dpop = [&](std::string_view claim) { return ascii_lower(claims[claim].text()) == "dpop"; };
  if (key.empty() && (says_dpop("typ") || says_dpop("token_type")))
    return fail("it is a DPoP token that names no key");
  return key;
}

// RFC 9068's name, then Keycloak's and that of Entra's v2 tokens, that of its v1 tokens, and Okta's.
std::string client_of(json::Value claims) {
  for (const std::string_view name : {"client_id", "azp", "appid", "cid"}) {
    if (claims[name].is_string()) return claims[name].text();
  }
  return "";
}

// What holds alike for a JWT's claims and for the issuer's answer about a token.
Result<Identity> read_claims(json::Value claims, int64_t expires, const policy::AuthSettings& auth,
                             int64_t now) {
  const auto skew = static_cast<int64_t>(auth.clock_skew_seconds);
  if (is_another_kind_of_token(claims)) return fail("it is not an access token");
  if (now >= expires + skew) return fail("it has expired");
  if (claims["nbf"] && claim_time(claims["nbf"]).value_or(INT64_MAX) > now + skew)
    return fail("it is not valid yet");

  Identity identity{.subject = claim_at(claims, auth.user_claim).text(), .expires = expires + skew};
  // U+FFFD may stand for half a surrogate pair, which would make two subjects one.
  if (identity.subject.empty() || identity.subject.size() > kLongestSubject ||
      identity.subject.contains("\ufffd")) {
    return fail("it has no usable subject in the claim {} (auth.user_claim)", auth.user_claim);
  }
  identity.client = client_of(claims);
  if (!auth.clients.empty() && !holds(auth.clients, identity.client))
    return fail("its client is not in auth.clients");
  identity.bound_key = TRY(bound_key_of(claims));

  identity.user = fmt::format("{} {}", auth.issuer, identity.subject);
  identity.audiences = claim_strings(claims["aud"]);
  for (const std::string& scope : claim_strings(claims["scope"] ? claims["scope"] : claims["scp"], true)) {
    identity.scopes.push_back(bare_scope(auth, scope));
  }
  identity.groups = claim_strings(claim_at(claims, auth.groups_claim));
  identity.roles = claim_strings(claim_at(claims, auth.roles_claim));
  // Past 200 groups, Entra sends a pointer to them in their place.
  identity.groups_withheld = claims["_claim_names"][auth.groups_claim] || claims["hasgroups"].is_true();
  return identity;
}

}  // namespace

Result<Identity> verify_access_token(std::string_view text, const policy::AuthSettings& auth,
                                     const KeySet& keys, int64_t now) {
  const SignedToken token = TRY(SignedToken::parse(text, auth.algorithms));
  const json::Value claims = token.claims.root();
  if (const std::string type = token.type(); type != "at+jwt") {
    if (!type.empty() && type != "jwt") return fail("it is not an access token");
    if (auth.require_at_jwt) return fail("its type is not at+jwt, which auth.require_at_jwt demands");
  }
  if (!is_from_issuer(claims, auth)) return fail("its issuer is not auth.issuer");
  const auto expires = claim_time(claims["exp"]);
  if (!expires) return fail("it has no expiry");
  Identity identity = TRY(read_claims(claims, *expires, auth, now));
  TRY(check_signature(token, keys));
  return identity;
}

// RFC 7662 makes all but `active` optional. The answer came from the issuer, so it need not name it.
Result<Identity> read_introspected_token(json::Value answer, const policy::AuthSettings& auth, int64_t now) {
  if (!answer["active"].is_true()) return fail("the issuer says that it is not active");
  if (answer["iss"] && !is_from_issuer(answer, auth)) return fail("its issuer is not auth.issuer");
  if (answer["token_type"] &&
      !holds({"bearer", "dpop", "access_token"}, ascii_lower(answer["token_type"].text()))) {
    return fail("it is not an access token");
  }
  const int64_t expires =
      answer["exp"] ? claim_time(answer["exp"]).value_or(0) : now + kLifetimeWithoutExpiry;
  return read_claims(answer, expires, auth, now);
}

Result<UsedProof> check_proof(std::string_view proof, const ProvenRequest& request,
                              const policy::AuthSettings& auth, int64_t now) {
  const SignedToken token = TRY(SignedToken::parse(proof, auth.algorithms));
  const json::Value header = token.header.root();
  const json::Value claims = token.claims.root();
  const auto skew = static_cast<int64_t>(auth.clock_skew_seconds);

  if (token.type() != "dpop+jwt") return fail("its type is not dpop+jwt");
  if (header["jwk"]["d"] || header["jwk"]["p"] || header["jwk"]["q"]) return fail("it holds a private key");
  if (!claims["htm"].equals(request.method) || !same_endpoint(claims["htu"].text(), request.url)) {
    return fail("it is for another method or URL");
  }
  if (!claims["ath"].equals(to_base64url(sha256(request.access_token))))
    return fail("it is for another token");
  const int64_t made = claim_time(claims["iat"]).value_or(0);
  if (made > now + skew || made + kProofLifetime + skew <= now) return fail("it is not fresh");
  const std::string id = claims["jti"].text();
  if (id.empty()) return fail("it has no jti");

  const PublicKey key = TRY(PublicKey::from_jwk(header["jwk"]));
  if (key.thumbprint() != request.bound_key || !key.signed_this(token)) {
    return fail("the key that the token is bound to did not sign it");
  }
  return UsedProof{to_base64url(sha256(key.thumbprint() + id).substr(0, 16)), made + kProofLifetime + skew};
}

}  // namespace bulkhead::serve
