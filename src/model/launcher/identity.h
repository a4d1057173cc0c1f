#pragma once

#include <string>

#include "lib/base/text.h"

namespace bulkhead::profiles {

// Which published server a command line runs.
struct Identity {
  // "npm:PACKAGE", "pypi:PACKAGE", "python:MODULE" or "program:NAME", without a version.
  // Empty when the command could be running anything, as with an alias or another registry.
  std::string name;
  size_t first_argument = 1;  // Where the server's own arguments begin.
};

Identity identify(const Strings& command);

}  // namespace bulkhead::profiles
