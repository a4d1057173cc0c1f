#pragma once

#include "lib/base/spelling.h"

namespace bulkhead {

// What a server lists, and the lock pins. The spellings are keys of the lock.
enum class DefinitionKind { tool, prompt, instructions };
constexpr auto spellings(DefinitionKind /*any*/) {
  return std::to_array<std::string_view>({"tool", "prompt", "instructions"});
}

}  // namespace bulkhead
