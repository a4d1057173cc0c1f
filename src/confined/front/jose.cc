#include "confined/front/jose.h"

#include <cjose/cjose.h>
#include <openssl/err.h>

#include <algorithm>

#include "confined/front/access.h"
#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostKeysInSet = 100;

bool is_base64url(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
  });
}

Result<json::Document> decode_token_part(std::string_view part) {
  auto document = json::Document::parse(from_base64(part).value_or(""));
  if (!document || !document->root().is_object()) return fail("it is not a JWT");
  return document;
}

// The size of a big-endian number in a JWK, without leading zeros.
size_t number_size(json::Value number) {
  const std::string bytes = from_base64(number.text()).value_or("");
  return bytes.size() - std::min(bytes.find_first_not_of('\0'), bytes.size());
}

// The members of RFC 7638, which are also all that cjose is shown.
Result<std::string> public_members(json::Value jwk) {
  const auto quoted = [&](std::string_view key) { return json_quote(jwk[key].text()); };
  if (jwk["kty"].equals("EC") && is_base64url(jwk["x"].text()) && is_base64url(jwk["y"].text())) {
    return fmt::format(R"({{"crv":{},"kty":"EC","x":{},"y":{}}})", quoted("crv"), quoted("x"), quoted("y"));
  }
  if (!jwk["kty"].equals("RSA")) return fail("its key is neither RSA nor EC");
  // The upper bounds keep a stranger's key from making a check slow.
  const size_t modulus = number_size(jwk["n"]);
  const size_t exponent = number_size(jwk["e"]);
  if (modulus < 256 || modulus > 1024 || exponent == 0 || exponent > 4) {
    return fail("its RSA key is not of 2048 to 8192 bits");
  }
  return fmt::format(R"({{"e":{},"kty":"RSA","n":{}}})", quoted("e"), quoted("n"));
}

}  // namespace

Result<SignedToken> SignedToken::parse(std::string_view text, const Strings& algorithms) {
  const auto parts = split(text, '.');
  if (parts.size() != 3 || !std::ranges::all_of(parts, is_base64url)) return fail("it is not a signed JWT");
  json::Document header = TRY(decode_token_part(parts[0]));
  json::Document claims = TRY(decode_token_part(parts[1]));
  if (!holds(algorithms, header.root()["alg"].text())) return fail("its algorithm is not in auth.algorithms");
  if (header.root()["crit"]) return fail("it needs an extension that is not supported");
  return SignedToken{std::string(text), std::move(header), std::move(claims)};
}

Result<PublicKey> PublicKey::from_jwk(json::Value jwk) {
  const std::string members = TRY(public_members(jwk));
  cjose_jwk_t* imported = cjose_jwk_import(members.data(), members.size(), nullptr);
  ERR_clear_error();
  if (imported == nullptr) return fail("its key is not valid");
  PublicKey key;
  key.key_ = std::shared_ptr<cjose_jwk_t>(imported, cjose_jwk_release);
  key.id_ = jwk["kid"].text();
  key.curve_ = jwk["kty"].equals("EC") ? jwk["crv"].text() : "";
  key.algorithm_ = jwk["alg"].text();
  key.thumbprint_ = to_base64url(sha256(members));
  return key;
}

bool PublicKey::suits(std::string_view algorithm) const {
  if (!algorithm_.empty() && algorithm != algorithm_) return false;
  if (curve_.empty()) return algorithm.starts_with("RS") || algorithm.starts_with("PS");
  return (curve_ == "P-256" && algorithm == "ES256") || (curve_ == "P-384" && algorithm == "ES384") ||
         (curve_ == "P-521" && algorithm == "ES512");
}

bool PublicKey::signed_this(const SignedToken& token) const {
  if (!suits(token.header.root()["alg"].text())) return false;
  const auto* key = static_cast<const cjose_jwk_t*>(key_.get());
  // cjose does not check the signature's length.
  const size_t key_size = (cjose_jwk_get_keysize(key, nullptr) + 7) / 8;
  const std::string signature = from_base64(token.text.substr(token.text.rfind('.') + 1)).value_or("");
  if (signature.size() != (curve_.empty() ? key_size : 2 * key_size)) return false;

  const std::unique_ptr<cjose_jws_t, void (*)(cjose_jws_t*)> jws(
      cjose_jws_import(token.text.data(), token.text.size(), nullptr), cjose_jws_release);
  const bool verified = jws && cjose_jws_verify(jws.get(), key, nullptr);
  ERR_clear_error();
  return verified;
}

Result<KeySet> parse_key_set(std::string jwks) {
  const auto document = json::Document::parse(std::move(jwks));
  if (!document || !document->root()["keys"].is_array()) return fail("it is not a JSON Web Key Set");
  KeySet keys;
  for (const json::Value jwk : document->root()["keys"]) {
    if (keys.size() == kMostKeysInSet || (jwk["use"] && !jwk["use"].equals("sig"))) continue;
    if (auto key = PublicKey::from_jwk(jwk)) keys.push_back(*std::move(key));
  }
  return keys;
}

}  // namespace bulkhead::serve
