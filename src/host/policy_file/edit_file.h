#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead::policy {

// Applies `edit` to the file's text under a lock, and saves the result atomically in the file's own
// encoding, if it is a valid policy. A missing file starts as "version = 1".
using Edit = std::function<Result<std::string>(std::string_view text)>;
Result<> edit_file(const std::string& path, const Edit& edit);

}  // namespace bulkhead::policy
