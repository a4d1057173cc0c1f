#pragma once

#include "model/policy/policy.h"

namespace bulkhead::managed {

// What the managed policy imposes on one server, a phrase each. They are safe to show.
Strings summarize(const policy::Imposed& imposed);

}  // namespace bulkhead::managed
