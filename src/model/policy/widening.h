#pragma once

#include "model/policy/policy.h"

namespace bulkhead::policy {

// The keys by which `now` may permit something that `approved` does not; empty if it is the same or
// narrower. A change that cannot be shown to narrow counts as widening. Only `command` has an order.
Strings widenings(const Entry& approved, const Entry& now);

}  // namespace bulkhead::policy
