#pragma once

#include <optional>
#include <vector>

#include "tools/audit/audited_server.h"

namespace bulkhead::audit {

// A saved tools/list result (the message, its result, or the bare array), scanned. Empty if `text` is none.
Result<std::optional<Subject>> read_tool_list(const std::string& path, std::string text);

// Names that several saved lists share, or that imitate each other.
void judge_tool_names(std::vector<Subject>& subjects);

}  // namespace bulkhead::audit
