#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_set>

#include "confined/front/access.h"
#include "confined/front/jose.h"

// The rules for access tokens and DPoP proofs. Times are Unix seconds. No error quotes a token.
namespace bulkhead::serve {

// Checks all but the audience, which depends on the request. Fails with ENOKEY where newer keys might help.
Result<Identity> verify_access_token(std::string_view text, const policy::AuthSettings& auth,
                                     const KeySet& keys, int64_t now);

struct ProvenRequest {
  std::string_view method;
  std::string_view url;
  std::string_view access_token;
  std::string_view bound_key;
};

// RFC 9449. It accepts each proof once.
class ProofChecker {
 public:
  static constexpr int64_t kLifetime = 60;

  Result<> check(std::string_view proof, const ProvenRequest& request, const policy::AuthSettings& auth,
                 int64_t now);

 private:
  Result<> use_once(uint64_t id, int64_t now, int64_t skew);

  std::unordered_set<uint64_t> used_;
  std::deque<std::pair<int64_t, uint64_t>> forget_at_;
};

}  // namespace bulkhead::serve
