#pragma once

#include <string>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

namespace bulkhead::secrets {

inline constexpr size_t kValueLimit = 65536;

// The real value. Only for a process that is about to end: see host/secrets/sealed.h.
Result<std::string> read_source(const policy::Secret& secret, const Caller& caller);

// Drops the final line break. Refuses what is empty, too long, or not text.
Result<std::string> clean_value(std::string value);

}  // namespace bulkhead::secrets
