#pragma once

#include <string>

#include "lib/base/text.h"

// A killed bulkhead cannot tidy up, so what it makes for one launch is named for a later one to find.
namespace bulkhead::sandbox {

std::string temporary_name();

// The paths in `folder` that have such a name, and whose maker has ended.
Strings find_leftovers(const std::string& folder);

}  // namespace bulkhead::sandbox
