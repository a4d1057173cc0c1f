#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "confined/front/access.h"
#include "confined/front/jose.h"

// The rules for access tokens and DPoP proofs. Times are Unix seconds. No error quotes a token.
namespace bulkhead::serve {

// Checks all but the audience, which depends on the request. Fails with ENOKEY where newer keys might help.
Result<Identity> verify_access_token(std::string_view text, const policy::AuthSettings& auth,
                                     const KeySet& keys, int64_t now);

// The same for the issuer's answer about an opaque token (RFC 7662).
Result<Identity> read_introspected_token(json::Value answer, const policy::AuthSettings& auth, int64_t now);

struct ProvenRequest {
  std::string_view method;
  std::string_view url;
  std::string_view access_token;
  std::string_view bound_key;
};

// What must be remembered of a proof, so that it is accepted once.
struct UsedProof {
  std::string key;  // 22 characters of base64url, from the client's key and the proof's jti.
  int64_t expires;  // From then on, the proof is refused as stale.
};

// RFC 9449. It records nothing: the caller must refuse a proof whose key it has seen.
Result<UsedProof> check_proof(std::string_view proof, const ProvenRequest& request,
                              const policy::AuthSettings& auth, int64_t now);

}  // namespace bulkhead::serve
