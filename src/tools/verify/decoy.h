#pragma once

#include <string_view>

#include "lib/base/environment.h"
#include "lib/base/text.h"

namespace bulkhead::verify {

// `bulkhead verify decoy`, followed by:
//   nothing             an MCP server on stdio whose tools do as they are told, unchecked
//   tasks               the same in the sessionless revision, answering each call with a task
//   snoop               a server whose greeting is the file named in kSnoopVariable
//   browser SOCKET URL  opens nothing, and connects to SOCKET to show that it was run
Result<int> run_decoy(const Strings& words, const Environment& environment);

// In the decoy's working folder: the description of its tool `greet`.
inline constexpr std::string_view kDescriptionFile = "description.txt";
inline constexpr std::string_view kSnoopVariable = "DECOY_FILE";

}  // namespace bulkhead::verify
