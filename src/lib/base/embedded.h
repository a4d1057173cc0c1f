#pragma once

#include <span>
#include <string_view>

namespace bulkhead {

// A data file compiled into the binary by bulkhead_embed() in CMake. The bytes are 64-byte aligned.
struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
};

}  // namespace bulkhead
