#include "confined/front/access_tokens.h"

#include <algorithm>
#include <optional>

#include "lib/base/hash.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr int64_t kProofLifetime = 60;
constexpr size_t kLongestSubject = 512;

// A list of strings, or one string. Scopes come as words in a string.
Strings claim_strings(json::Value claim, bool words = false) {
  Strings values;
  const std::string text = claim.text();
  for (const std::string_view part : words ? split(text, ' ') : std::vector<std::string_view>{text}) {
    if (!part.empty()) values.emplace_back(part);
  }
  for (const json::Value element : claim.is_array() ? claim : json::Value()) {
    if (element.is_string()) values.push_back(element.text());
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

}  // namespace

Result<Identity> verify_access_token(std::string_view text, const policy::AuthSettings& auth,
                                     const KeySet& keys, int64_t now) {
  const SignedToken token = TRY(SignedToken::parse(text, auth.algorithms));
  const json::Value claims = token.claims.root();
  const auto skew = static_cast<int64_t>(auth.clock_skew_seconds);

  const std::string type = ascii_lower(token.header.root()["typ"].text());
  if (!holds({"", "jwt", "at+jwt", "application/at+jwt"}, type)) return fail("it is not an access token");
  if (!claims["iss"].equals(auth.issuer)) return fail("its issuer is not auth.issuer");
  const auto expires = claim_time(claims["exp"]);
  if (!expires) return fail("it has no expiry");
  if (now >= *expires + skew) return fail("it has expired");
  if (claims["nbf"] && claim_time(claims["nbf"]).value_or(INT64_MAX) > now + skew)
    return fail("it is not valid yet");

  Identity identity{.subject = claims["sub"].text(), .expires = *expires + skew};
  // U+FFFD may stand for half a surrogate pair, which would make two subjects one.
  if (identity.subject.empty() || identity.subject.size() > kLongestSubject ||
      identity.subject.contains("\ufffd")) {
    return fail("it has no usable subject");
  }
  identity.bound_key = claims["cnf"]["jkt"].text();
  if (claims["cnf"] && (identity.bound_key.empty() || claims["cnf"].size() != 1)) {
    return fail("it is bound to something other than a DPoP key");
  }
  TRY(check_signature(token, keys));

  identity.user = fmt::format("{} {}", auth.issuer, identity.subject);
  identity.audiences = claim_strings(claims["aud"]);
  identity.scopes = claim_strings(claims["scope"] ? claims["scope"] : claims["scp"], true);
  identity.groups = claim_strings(claim_at(claims, auth.groups_claim));
  return identity;
}

Result<UsedProof> check_proof(std::string_view proof, const ProvenRequest& request,
                              const policy::AuthSettings& auth, int64_t now) {
  const SignedToken token = TRY(SignedToken::parse(proof, auth.algorithms));
  const json::Value header = token.header.root();
  const json::Value claims = token.claims.root();
  const auto skew = static_cast<int64_t>(auth.clock_skew_seconds);

  if (!header["typ"].equals("dpop+jwt")) return fail("its type is not dpop+jwt");
  if (header["jwk"]["d"]) return fail("it holds a private key");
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
