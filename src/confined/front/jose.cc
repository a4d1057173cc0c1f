#include "confined/front/jose.h"

#include <cjose/cjose.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <algorithm>
#include <bit>

#include "confined/front/access.h"
#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostKeysInSet = 100;
constexpr std::string_view kEd25519 = "Ed25519";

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
size_t number_bits(json::Value number) {
  const std::string bytes = from_base64(number.text()).value_or("");
  const size_t first = bytes.find_first_not_of('\0');
  if (first == std::string::npos) return 0;
  return 8 * (bytes.size() - first) -
         static_cast<size_t>(std::countl_zero(static_cast<unsigned char>(bytes[first])));
}

const unsigned char* as_octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

bool is_ed25519_signature(EVP_PKEY* key, std::string_view signature, std::string_view input) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool verified = context && EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key) == 1 &&
                        EVP_DigestVerify(context.get(), as_octets(signature), signature.size(),
                                         as_octets(input), input.size()) == 1;
  ERR_clear_error();
  return verified;
}

// RFC 7517, sections 4.2 and 4.3.
bool is_for_verifying(json::Value jwk) {
  bool listed = !jwk["key_ops"];
  for (const json::Value operation : jwk["key_ops"]) listed |= operation.equals("verify");
  return listed && (!jwk["use"] || jwk["use"].equals("sig"));
}

// The members of RFC 7638, which are also all that cjose is shown.
Result<std::string> public_members(json::Value jwk) {
  const auto quoted = [&](std::string_view key) { return json_quote(jwk[key].text()); };
  if (jwk["kty"].equals("EC") && jwk["crv"].text().starts_with("P-") && is_base64url(jwk["x"].text()) &&
      is_base64url(jwk["y"].text())) {
    return fmt::format(R"({{"crv":{},"kty":"EC","x":{},"y":{}}})", quoted("crv"), quoted("x"), quoted("y"));
  }
  if (jwk["kty"].equals("OKP") && jwk["crv"].equals(kEd25519) && is_base64url(jwk["x"].text())) {
    return fmt::format(R"({{"crv":"Ed25519","kty":"OKP","x":{}}})", quoted("x"));
  }
  if (!jwk["kty"].equals("RSA")) return fail("its key is not RSA, EC or Ed25519");
  // The upper bounds keep a stranger's key from making a check slow.
  const size_t modulus = number_bits(jwk["n"]);
  const size_t exponent = number_bits(jwk["e"]);
  if (modulus < 2048 || modulus > 8192 || exponent < 2 || exponent > 32) {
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

bool SignedToken::resembles(std::string_view text) {
  return std::ranges::count(text, '.') == 2 && decode_token_part(text.substr(0, text.find('.')));
}

std::string SignedToken::type() const {
  const std::string type = ascii_lower(header.root()["typ"].text());
  return type.starts_with("application/") ? type.substr(type.find('/') + 1) : type;
}

Result<PublicKey> PublicKey::from_jwk(json::Value jwk) {
  const std::string members = TRY(public_members(jwk));
  PublicKey key;
  key.curve_ = jwk["kty"].equals("RSA") ? "" : jwk["crv"].text();
  if (key.curve_ == kEd25519) {
    const std::string point = from_base64(jwk["x"].text()).value_or("");
    key.key_ = std::shared_ptr<EVP_PKEY>(
        EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, as_octets(point), point.size()),
        EVP_PKEY_free);
  } else if (cjose_jwk_t* imported = cjose_jwk_import(members.data(), members.size(), nullptr)) {
    key.key_ = std::shared_ptr<cjose_jwk_t>(imported, cjose_jwk_release);
  }
  ERR_clear_error();
  if (!key.key_) return fail("its key is not valid");
  key.id_ = jwk["kid"].text();
  key.algorithm_ = jwk["alg"].text();
  key.thumbprint_ = to_base64url(sha256(members));
  return key;
}

bool PublicKey::suits(std::string_view algorithm) const {
  if (curve_ == kEd25519) {
    // RFC 8037's name for the algorithm, and RFC 9864's.
    const Strings names = {"EdDSA", "Ed25519"};
    return holds(names, algorithm) && (algorithm_.empty() || holds(names, algorithm_));
  }
  if (!algorithm_.empty() && algorithm != algorithm_) return false;
  if (curve_.empty()) return algorithm.starts_with("RS") || algorithm.starts_with("PS");
  return (curve_ == "P-256" && algorithm == "ES256") || (curve_ == "P-384" && algorithm == "ES384") ||
         (curve_ == "P-521" && algorithm == "ES512");
}

bool PublicKey::signed_this(const SignedToken& token) const {
  if (!suits(token.header.root()["alg"].text())) return false;
  const std::string_view input = std::string_view(token.text).substr(0, token.text.rfind('.'));
  const std::string signature = from_base64(token.text.substr(input.size() + 1)).value_or("");
  if (curve_ == kEd25519) return is_ed25519_signature(static_cast<EVP_PKEY*>(key_.get()), signature, input);

  const auto* key = static_cast<const cjose_jwk_t*>(key_.get());
  // cjose does not check the signature's length.
  const size_t key_size = (cjose_jwk_get_keysize(key, nullptr) + 7) / 8;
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
    if (keys.size() == kMostKeysInSet || !is_for_verifying(jwk)) continue;
    if (auto key = PublicKey::from_jwk(jwk)) keys.push_back(*std::move(key));
  }
  return keys;
}

}  // namespace bulkhead::serve
