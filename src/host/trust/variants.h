#pragma once

#include <string>

#include "host/trust/lock.h"

namespace bulkhead::trust {

// Empty if nothing of that name is pinned.
const std::vector<Variant>& variants_of(const Pins& pins, const std::string& kind, const std::string& name);

// Whether a pinned wording is like `seen`, and a person accepted it if the scanner flags it.
bool is_approved(const std::vector<Variant>& pinned, const Variant& seen);

// In place of the wording from the same client and folder. Those from others stay, so that two clients or
// projects that get different wordings do not undo each other's approval.
void approve_variant(std::vector<Variant>& pinned, Variant seen);

// The wording to show `seen` against; null if there is none.
const Variant* nearest_variant(const std::vector<Variant>& pinned, const Variant& seen);

}  // namespace bulkhead::trust
