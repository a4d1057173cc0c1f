#pragma once

#include <expected>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "confined/front/access_tokens.h"
#include "confined/front/issuer_keys.h"
#include "lib/http/http_server.h"

namespace bulkhead::serve {

struct Denial {
  int status = 401;
  std::string error;  // RFC 6750's code; empty when no token came.
  std::string why;
  bool needs_keys = false;  // Worth another try once the keys are refreshed.
};

// Turns a request's credentials into an Identity, and writes the challenge when they are refused.
class Authenticator {
 public:
  using Outcome = std::expected<std::shared_ptr<const Identity>, Denial>;

  // `origin` is where clients find us. OAuth applies if there are `keys`; else the token with this SHA-256
  // digest is required; else nothing is.
  Authenticator(const policy::AuthSettings& auth, std::string origin, IssuerKeys* keys,
                std::string token_digest);

  Outcome check(const http::Head& head, std::string_view server);

  http::Response challenge(const Denial& denial, std::string_view server, const Strings& scopes) const;

  // RFC 9728, for one server or, given no name, for all.
  std::string resource_metadata(std::string_view server, const Strings& scopes) const;

 private:
  std::string resource_url(std::string_view server) const;
  Outcome check_oauth(const http::Head& head, std::string_view scheme, std::string_view token,
                      std::string_view server);
  Outcome verify(std::string_view token, int64_t now);

  const policy::AuthSettings& auth_;
  std::string origin_;
  IssuerKeys* keys_;
  std::string token_digest_;
  std::shared_ptr<const Identity> local_user_;
  ProofChecker proofs_;
  std::unordered_map<std::string, std::shared_ptr<const Identity>> verified_;  // By the token's digest.
  uint64_t verified_generation_ = 0;
};

}  // namespace bulkhead::serve
