#include "confined/tool_scan/tool_scan_process.h"
#include "support/scratch.h"

namespace bulkhead::tool_scan {
namespace {

using messages::ScanFinding;
using testing::must;

TEST(ToolScan, TellsAToolListFromOtherFiles) {
  EXPECT_TRUE(must(scan_tool_list(R"({"result": {"tools": []}})")).is_tool_list);
  EXPECT_FALSE(must(scan_tool_list(R"({"mcpServers": {}, "tools": []})")).is_tool_list);
  EXPECT_FALSE(must(scan_tool_list("[mcp_servers.a]")).is_tool_list);
  EXPECT_EQ(testing::error_of(scan_tool_list(R"([{"name": "a"}, {}])")), "tool 2 has no name");
}

TEST(ToolScan, GivesTheLineOfAFindingAndBoundsItsText) {
  const auto scan =
      must(scan_tool_list("[{\"name\": \"add\"},\n{\"name\": \"a\\u200b" + std::string(5000, 'd') + "\"}]"));
  ASSERT_FALSE(scan.findings.empty());
  EXPECT_EQ(scan.findings.back().kind, ScanFinding::Kind::disguised_name);
  for (const ScanFinding& finding : scan.findings) {
    EXPECT_EQ(finding.line, 2);
    EXPECT_TRUE(finding.within_bounds());
  }
}

}  // namespace
}  // namespace bulkhead::tool_scan
