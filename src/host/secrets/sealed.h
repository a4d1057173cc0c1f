#pragma once

#include <functional>
#include <string>

#include "lib/base/fd.h"
#include "lib/json/json.h"

// The gate and each sandbox's first process are forks of the monitor, so the monitor's memory must never
// hold a secret, not even in freed blocks. Secrets are made in a short-lived child and kept in a memfd.
namespace bulkhead::secrets {

struct Parts {
  Json open;
  Json hidden;
};

struct Sealed {
  Json open;
  Fd hidden;
};

Result<Sealed> seal(const std::function<Result<Parts>()>& make);

// For the process that needs the secret. Works when confined.
Result<Json> unseal(int hidden);

}  // namespace bulkhead::secrets
