#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/trust/lock.h"

namespace bulkhead::trust {

// Empty if nothing of that name is pinned.
const std::vector<Variant>& variants_of(const Pins& pins, std::string_view kind, const std::string& name);

struct Comparison {
  const std::vector<Variant>* pinned = nullptr;
  const Variant* seen = nullptr;
};

// For each: whether a pinned wording is like the one seen, and a person accepted it if the scanner flags it.
// Wordings that are not exactly equal are compared in one confined process.
Result<std::vector<bool>> are_approved(const std::vector<Comparison>& comparisons);

// In place of the wording from the same client and folder. Those from others stay, so that two clients or
// projects that get different wordings do not undo each other's approval.
Result<> approve_variant(std::vector<Variant>& pinned, Variant seen);

// The wording to show `seen` against; null if there is none.
const Variant* nearest_variant(const std::vector<Variant>& pinned, const Variant& seen);

}  // namespace bulkhead::trust
