#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/document.h"

namespace bulkhead::serve {

// A compact JWS whose signature has not been checked.
struct SignedToken {
  std::string text;
  json::Document header;
  json::Document claims;

  // Refuses an algorithm that is not listed, critical extensions, and duplicate keys.
  static Result<SignedToken> parse(std::string_view text, const Strings& algorithms);

  // Whether it has the form of one, however wrong its contents. Any other token is opaque.
  static bool resembles(std::string_view text);

  // The header's `typ`, in the short form and in lower case (RFC 7515, section 4.1.9).
  std::string type() const;
};

// The public half of an RSA key of at least 2048 bits, of a NIST curve key, or of an Ed25519 key.
class PublicKey {
 public:
  static Result<PublicKey> from_jwk(json::Value jwk);

  // Also requires the token's algorithm to be one for this key.
  bool signed_this(const SignedToken& token) const;

  const std::string& id() const { return id_; }
  const std::string& thumbprint() const { return thumbprint_; }  // RFC 7638

 private:
  bool suits(std::string_view algorithm) const;

  std::shared_ptr<void> key_;  // cjose's, or OpenSSL's for Ed25519, which cjose lacks.
  std::string id_;
  std::string curve_;  // Empty for RSA.
  std::string algorithm_;
  std::string thumbprint_;
};

using KeySet = std::vector<PublicKey>;

// Leaves out keys that are not for signatures or not of a supported kind.
Result<KeySet> parse_key_set(std::string jwks);

}  // namespace bulkhead::serve
