#pragma once

#include <optional>
#include <vector>

#include "tools/audit/audited_server.h"

namespace bulkhead::audit {

// A saved tools/list result, with the findings of a scan. Empty if `text` is no such list. A stranger wrote
// it, so it is parsed and scanned in a confined process.
Result<std::optional<AuditedServer>> read_tool_list(const std::string& path, std::string text);

// Names that several saved lists share, or that imitate each other.
void check_tool_names(std::vector<AuditedServer>& servers);

}  // namespace bulkhead::audit
