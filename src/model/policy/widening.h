#pragma once

#include <string_view>

#include "model/policy/policy.h"

namespace bulkhead::policy {

// The keys by which `now` may permit something that `approved` does not; empty if it is the same or
// narrower. A change that cannot be shown to narrow counts as widening. The order of a list matters only
// in `command`.
Strings widenings(const Entry& approved, const Entry& now);

// Whether an entry's key says what runs, as `command` does, rather than what it may do. Nothing narrows such
// a key, so widenings() gives it whenever it has changed.
bool is_identity_key(std::string_view name);

}  // namespace bulkhead::policy
