#include "model/policy/widening.h"

#include <type_traits>

#include "model/policy/policy_keys.h"

namespace bulkhead::policy {

Strings widenings(const Entry& approved, const Entry& now) {
  Strings names;
  kKeys<Entry>.each([&](const auto& key) {
    if (!key_is_no_wider(key, approved, now)) names.emplace_back(key.name);
  });
  return names;
}

bool is_identity_key(std::string_view name) {
  bool is_identity = false;
  kKeys<Entry>.each([&](const auto& key) {
    if (key.name == name) is_identity = std::is_same_v<decltype(key.narrowing), Unchanged>;
  });
  return is_identity;
}

}  // namespace bulkhead::policy
