#pragma once

#include <memory>

#include "confined/front/issuer_keys.h"

namespace bulkhead::serve {

// The front's ways to the authorization server.
struct Issuer {
  std::unique_ptr<IssuerKeys> keys;
};

}  // namespace bulkhead::serve
