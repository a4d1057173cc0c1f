#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"

namespace bulkhead::rules {

// Where the server starts from when it is given "~/x" or a relative path.
struct PathBases {
  std::string home;
  std::string working_folder;
};

// Whether the kernel, resolving `path`, stays within one of `folders` (absolute, already expanded). The path
// need not exist yet, and may be a file: URL. This needs the file system, so the monitor answers for the
// gate.
bool lies_under(std::string_view path, const Strings& folders, const PathBases& bases);

}  // namespace bulkhead::rules
