#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lib/json/json.h"

namespace bulkhead::trust {

// Rewrites every string at or below `value`. Keys stay as they are.
void rewrite_strings(Json& value, const std::function<std::string(std::string_view)>& rewrite);

// Replaces `folder` where it stands as a whole path; with `and_below`, also where it starts a longer path.
std::string replace_folder(std::string_view text, std::string_view folder, std::string_view by,
                           bool and_below);

}  // namespace bulkhead::trust
