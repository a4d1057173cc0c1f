#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "confined/front/issuer_endpoints.h"
#include "confined/front/issuer_requests.h"
#include "confined/front/jose.h"
#include "lib/base/event_loop.h"
#include "model/policy/auth_settings.h"

namespace bulkhead::serve {

// The issuer's signing keys and endpoints, fetched at the start, every auth.keys_seconds, and on demand.
class IssuerKeys {
 public:
  IssuerKeys(EventLoop& loop, policy::AuthSettings auth, std::unique_ptr<IssuerRequests> requests);

  // All unset until the metadata has been read, which it is not if the policy names every URL that is needed.
  const IssuerEndpoints& endpoints() const { return endpoints_; }

  // Empty until the first fetch, and once the issuer has been out of reach for too long.
  const KeySet& keys() const { return keys_; }

  // Changes whenever the keys may have.
  uint64_t generation() const { return generation_; }

  // Calls back after the next fetch, whatever its outcome. Fetches are spaced, so strangers cannot use this
  // to flood the issuer.
  void refresh(std::function<void()> on_done);

 private:
  void fetch();
  void on_fetched(Result<KeySet> outcome);

  EventLoop& loop_;
  policy::AuthSettings auth_;
  Clock::duration interval_;
  std::unique_ptr<IssuerRequests> requests_;
  IssuerEndpoints endpoints_;
  Timer next_fetch_;
  bool fetching_ = false;
  bool failing_ = false;
  Clock::time_point attempted_;
  Clock::time_point fetched_;
  KeySet keys_;
  uint64_t generation_ = 0;
  std::vector<std::function<void()>> waiting_;
  std::vector<std::function<void()>> being_served_;
};

}  // namespace bulkhead::serve
