#pragma once

#include <memory>

#include "confined/front/introspection.h"
#include "confined/front/issuer_keys.h"
#include "confined/front/issuer_requests.h"

namespace bulkhead::serve {

// The front's ways to the authorization server. Each has a queue of its own, so that a flood of one kind of
// request holds up no other.
struct Issuer {
  std::unique_ptr<IssuerKeys> keys;
  std::unique_ptr<Introspection> introspection;  // Null without [auth.introspection].
  std::unique_ptr<IssuerRequests> requests;      // For the token endpoint.
};

}  // namespace bulkhead::serve
