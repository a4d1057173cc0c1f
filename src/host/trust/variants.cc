#include "host/trust/variants.h"

#include <algorithm>
#include <tuple>

#include "host/trust/likeness.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostVariants = 16;

bool has_same_wording(const Variant& left, const Variant& right) {
  return are_alike(left.definition, left.folder, right.definition, right.folder);
}

}  // namespace

const std::vector<Variant>& variants_of(const Pins& pins, const std::string& kind, const std::string& name) {
  static const std::vector<Variant> none;
  const auto names = pins.definitions.find(kind);
  return names == pins.definitions.end() || !names->second.contains(name) ? none : names->second.at(name);
}

// A finding's excerpt may hold the date, so a person's yes is to the wording, whatever was found in it.
bool is_approved(const std::vector<Variant>& pinned, const Variant& seen) {
  return std::ranges::any_of(pinned, [&](const Variant& variant) {
    return (seen.accepted_findings.empty() || !variant.accepted_findings.empty()) &&
           has_same_wording(variant, seen);
  });
}

void approve_variant(std::vector<Variant>& pinned, Variant seen) {
  std::erase_if(pinned, [&](const Variant& variant) {
    return variant.client == kOwnClient || (variant.client == seen.client && variant.folder == seen.folder) ||
           has_same_wording(variant, seen);
  });
  if (pinned.size() >= kMostVariants) pinned.erase(pinned.begin());
  pinned.push_back(std::move(seen));
}

const Variant* nearest_variant(const std::vector<Variant>& pinned, const Variant& seen) {
  const auto nearest = std::ranges::max_element(pinned, {}, [&](const Variant& variant) {
    return std::tuple(variant.client == seen.client, variant.folder == seen.folder, &variant);
  });
  return nearest == pinned.end() ? nullptr : &*nearest;
}

}  // namespace bulkhead::trust
