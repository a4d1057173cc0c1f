#pragma once

#include <string>

#include "lib/base/result.h"
#include "model/messages/tool_scan_messages.h"

namespace bulkhead::tool_scan {

// Parses and scans a saved tools/list result: the whole message, its result, or the bare array. Run it in a
// confined process. An error says what is wrong with a text that is meant as such a list.
Result<messages::ToolListScan> scan_tool_list(std::string text);

}  // namespace bulkhead::tool_scan
