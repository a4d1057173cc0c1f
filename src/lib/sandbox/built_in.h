#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "lib/base/embedded.h"

namespace bulkhead {
std::span<const EmbeddedFile> sandbox_files();
}

namespace bulkhead::sandbox {

// The init program, or a compiled filter. See CMakeLists.txt.
inline std::string_view built_in(std::string_view name) {
  const auto files = sandbox_files();
  const auto found = std::ranges::find(files, name, &EmbeddedFile::name);
  return found == files.end() ? std::string_view() : found->bytes;
}

}  // namespace bulkhead::sandbox
