#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "model/policy/policy.h"

// Whether one grant lies within others, judged from the text alone. When in doubt, it does not.
namespace bulkhead::policy {

enum class Access { none, read, write };

// What the nearest enclosing grant gives: a `read` inside a `write` is read-only.
Access access_to(const Entry& entry, std::string_view path);

// Whether granting `path` would give nothing new. Naming a path also uncovers the credentials and protected
// files that a grant of its parent leaves guarded, so a path that may be one must already be named.
bool covers_path(const Entry& entry, std::string_view path, Access wanted);

bool covers_host(const Strings& grants, const std::string& host);

inline bool lists(const Strings& list, std::string_view item) {
  return std::ranges::find(list, item) != list.end();
}

inline bool lists_all(const Strings& list, const Strings& items) {
  return std::ranges::all_of(items, [&](const auto& item) { return lists(list, item); });
}

}  // namespace bulkhead::policy
