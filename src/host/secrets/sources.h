#pragma once

#include <optional>
#include <string>

#include "lib/base/environment.h"
#include "model/policy/policy.h"

namespace bulkhead::secrets {

inline constexpr size_t kValueLimit = 65536;

// The NAME of "store:NAME", and of "user:NAME", which outside `serve` is the same.
std::optional<std::string> name_in_store(const policy::Secret& secret);

// The real value. Only for a process that is about to end: see host/secrets/sealed.h.
Result<std::string> read_source(const policy::Secret& secret, const Caller& caller);

// clean_value(), after dropping what editors and the clipboard add.
Result<std::string> tidy_value(const policy::Secret& secret, std::string value);

// Drops the final line break. Refuses what is empty, too long, or not text.
Result<std::string> clean_value(std::string value);

}  // namespace bulkhead::secrets
