#pragma once

#include <optional>
#include <string>

#include "model/launcher/package_request.h"

namespace bulkhead::packages {

// Paths relative to the folder that holds node_modules.
struct NpmProgram {
  std::string package_name;
  std::string package;
  std::string script;
};

// The file that npx would run from `tree`. Empty if the request names a program that no package has.
Result<std::optional<NpmProgram>> find_npm_program(const std::string& tree, const Request& request);

}  // namespace bulkhead::packages
