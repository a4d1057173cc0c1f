#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/plan/resolved_path.h"
#include "lib/base/environment.h"

namespace bulkhead::plan {

// Where this user's and this machine's credentials are kept, or would be.
std::vector<ResolvedPath> find_credentials(const Caller& caller);

// Whether the resolved `path` is one of them or lies in one.
bool is_credential(const std::vector<ResolvedPath>& credentials, std::string_view path);

// "/", the home folder, and others that hold many unrelated things. Never granted implicitly.
bool is_too_broad(std::string_view path, std::string_view resolved_home);

}  // namespace bulkhead::plan
