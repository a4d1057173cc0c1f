#include "host/oauth/assertion.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

#include "lib/base/hash.h"
#include "lib/json/json.h"
#include "lib/net/tls.h"

namespace bulkhead::auth {
namespace {

constexpr int64_t kAssertionSeconds = 120;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

struct SigningAlgorithm {
  std::string_view name;
  const EVP_MD* digest = nullptr;
  size_t coordinate_size = 0;  // For ECDSA.
};

Result<SigningAlgorithm> algorithm_for(const EVP_PKEY* key) {
  const int type = EVP_PKEY_get_base_id(key);
  const int bits = EVP_PKEY_get_bits(key);
  if (type == EVP_PKEY_RSA) return SigningAlgorithm{"RS256", EVP_sha256()};
  if (type == EVP_PKEY_ED25519) return SigningAlgorithm{"EdDSA"};
  if (type == EVP_PKEY_EC && bits == 256) return SigningAlgorithm{"ES256", EVP_sha256(), 32};
  if (type == EVP_PKEY_EC && bits == 384) return SigningAlgorithm{"ES384", EVP_sha384(), 48};
  if (type == EVP_PKEY_EC && bits == 521) return SigningAlgorithm{"ES512", EVP_sha512(), 66};
  return fail_usage("oauth.private_key must be an RSA, P-256, P-384, P-521 or Ed25519 key");
}

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// OpenSSL writes ECDSA's two numbers as DER; a JWT has them side by side.
Result<std::string> as_coordinates(std::string der, size_t size) {
  const unsigned char* input = bytes_of(der);
  const Owned<ECDSA_SIG> signature(d2i_ECDSA_SIG(nullptr, &input, static_cast<long>(der.size())),
                                   ECDSA_SIG_free);
  if (!signature) return net::tls_failure("read a signature");
  std::string joined(2 * size, '\0');
  BN_bn2binpad(ECDSA_SIG_get0_r(signature.get()), bytes_of(joined), static_cast<int>(size));
  BN_bn2binpad(ECDSA_SIG_get0_s(signature.get()), bytes_of(joined) + size, static_cast<int>(size));
  return joined;
}

Result<std::string> sign_text(EVP_PKEY* key, const SigningAlgorithm& algorithm, std::string text) {
  const Owned<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(EVP_PKEY_get_size(key), '\0');
  size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, algorithm.digest, nullptr, key) != 1 ||
      EVP_DigestSign(context.get(), bytes_of(signature), &size, bytes_of(text), text.size()) != 1) {
    return net::tls_failure("sign with oauth.private_key");
  }
  signature.resize(size);
  if (algorithm.coordinate_size == 0) return signature;
  return as_coordinates(std::move(signature), algorithm.coordinate_size);
}

Owned<BIO> reader_of(std::string_view text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree};
}

int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

// Null if there is none. A file may hold a whole chain, in any order.
Owned<X509> certificate_of(const EVP_PKEY* key, std::string_view pem) {
  const Owned<BIO> input = reader_of(pem);
  for (;;) {
    Owned<X509> certificate(PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr), X509_free);
    if (certificate && X509_check_private_key(certificate.get(), key) != 1) continue;
    ERR_clear_error();
    return certificate;
  }
}

Result<std::string> thumbprint_of(const X509* certificate, const EVP_MD* digest) {
  std::string bytes(EVP_MD_get_size(digest), '\0');
  if (X509_digest(certificate, digest, bytes_of(bytes), nullptr) != 1)
    return net::tls_failure("digest the certificate of oauth.private_key");
  return to_base64url(bytes);
}

}  // namespace

Result<std::string> client_assertion(std::string_view pem, const AssertionClaims& claims) {
  const Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_passphrase, nullptr),
                            EVP_PKEY_free);
  if (!key) return fail_usage("oauth.private_key is not a private key in PEM form, without a passphrase");
  const SigningAlgorithm algorithm = TRY(algorithm_for(key.get()));

  const int64_t now = unix_milliseconds() / 1000;
  JsonObject header{{"alg", algorithm.name}, {"typ", "JWT"}};
  JsonObject payload{{"iss", claims.client_id},        {"sub", claims.client_id},
                     {"aud", claims.audience},         {"iat", now},
                     {"exp", now + kAssertionSeconds}, {"jti", to_base64url(random_bytes(16))}};
  if (!claims.key_id.empty()) header["kid"] = claims.key_id;
  if (const Owned<X509> certificate = certificate_of(key.get(), pem)) {
    header["x5t"] = TRY(thumbprint_of(certificate.get(), EVP_sha1()));
    header["x5t#S256"] = TRY(thumbprint_of(certificate.get(), EVP_sha256()));
    payload["nbf"] = now;
  }
  const std::string text = to_base64url(to_json(header)) + "." + to_base64url(to_json(payload));
  const std::string signature = TRY(sign_text(key.get(), algorithm, text));
  return text + "." + to_base64url(signature);
}

}  // namespace bulkhead::auth
