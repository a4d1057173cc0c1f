#include "host/trust/variants.h"

#include <algorithm>
#include <tuple>

#include "confined/likeness/likeness_process.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::trust {
namespace {

constexpr size_t kMostVariants = 16;

using Pair = std::pair<const Variant*, const Variant*>;

Result<std::vector<bool>> have_same_wording(const std::vector<Pair>& pairs) {
  if (pairs.empty()) return {};
  std::vector<bool> alike = TRY(sandbox::run_confined<std::vector<bool>>(sandbox::Role::parser, [&] {
    std::vector<bool> found;
    found.reserve(pairs.size());
    for (const auto& [left, right] : pairs)
      found.push_back(are_alike(left->definition, left->folder, right->definition, right->folder));
    return found;
  }));
  if (alike.size() != pairs.size()) return ipc::malformed_message();
  return alike;
}

// A finding's excerpt may hold the date, so a person's yes is to the wording, whatever was found in it.
bool covers_findings(const Variant& pinned, const Variant& seen) {
  return seen.accepted_findings.empty() || !pinned.accepted_findings.empty();
}

}  // namespace

const std::vector<Variant>& variants_of(const Pins& pins, std::string_view kind, const std::string& name) {
  static const std::vector<Variant> none;
  const auto names = pins.definitions.find(std::string(kind));
  return names == pins.definitions.end() || !names->second.contains(name) ? none : names->second.at(name);
}

Result<std::vector<bool>> are_approved(const std::vector<Comparison>& comparisons) {
  std::vector<bool> approved;
  std::vector<Pair> unequal;
  std::vector<size_t> comparison_of_pair;
  for (const Comparison& one : comparisons) {
    const bool is_exact = std::ranges::any_of(*one.pinned, [&](const Variant& pinned) {
      return covers_findings(pinned, *one.seen) && pinned.definition == one.seen->definition;
    });
    for (const Variant& pinned : *one.pinned) {
      if (is_exact || !covers_findings(pinned, *one.seen)) continue;
      unequal.emplace_back(&pinned, one.seen);
      comparison_of_pair.push_back(approved.size());
    }
    approved.push_back(is_exact);
  }
  const std::vector<bool> alike = TRY(have_same_wording(unequal));
  for (size_t at = 0; at < alike.size(); ++at) {
    if (alike[at]) approved[comparison_of_pair[at]] = true;
  }
  return approved;
}

Result<> approve_variant(std::vector<Variant>& pinned, Variant seen) {
  std::erase_if(pinned, [&](const Variant& variant) {
    return variant.client == kOwnClient || (variant.client == seen.client && variant.folder == seen.folder);
  });
  std::vector<Pair> pairs;
  pairs.reserve(pinned.size());
  for (const Variant& variant : pinned) pairs.emplace_back(&variant, &seen);
  const std::vector<bool> alike = TRY(have_same_wording(pairs));
  std::vector<Variant> kept;
  for (size_t at = 0; at < pinned.size(); ++at) {
    if (!alike[at]) kept.push_back(std::move(pinned[at]));
  }
  if (kept.size() >= kMostVariants) kept.erase(kept.begin());
  kept.push_back(std::move(seen));
  pinned = std::move(kept);
  return {};
}

const Variant* nearest_variant(const std::vector<Variant>& pinned, const Variant& seen) {
  const auto nearest = std::ranges::max_element(pinned, {}, [&](const Variant& variant) {
    return std::tuple(variant.client == seen.client, variant.folder == seen.folder, &variant);
  });
  return nearest == pinned.end() ? nullptr : &*nearest;
}

}  // namespace bulkhead::trust
