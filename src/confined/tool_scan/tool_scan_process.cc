#include "confined/tool_scan/tool_scan_process.h"

#include <algorithm>
#include <utility>

#include "confined/flow/names.h"
#include "confined/inspect/scanner.h"
#include "lib/json/document.h"

namespace bulkhead::tool_scan {
namespace {

using messages::ScanFinding;

void scan_definition(inspect::Scanner& scanner, const json::Document& document, json::Value definition,
                     const std::string& name, const inspect::OwnTools& own_tools,
                     std::vector<ScanFinding>& findings) {
  const auto add = [&](ScanFinding::Kind kind, const std::string& evidence) {
    const auto lines_before = std::count(document.bytes().begin(), definition.raw().begin(), '\n');
    findings.push_back(
        {kind, 1 + static_cast<uint64_t>(lines_before), evidence.substr(0, ScanFinding::kLongestEvidence)});
  };
  for (const auto& finding : scanner.scan_definition(definition, own_tools)) {
    add(ScanFinding::Kind::poisoned_definition,
        fmt::format("{}: {}{}{} ({}): \"{}\"", name, finding.place, finding.place.empty() ? "" : " ",
                    finding.reason, finding.rule, finding.excerpt));
  }
  if (flow::is_disguised_name(name))
    add(ScanFinding::Kind::disguised_name, name + " has invisible or look-alike characters");
}

}  // namespace

Result<messages::ToolListScan> scan_tool_list(std::string text) {
  const bool is_meant_as_one =
      text.contains("\"inputSchema\"") ||
      (text.contains("\"tools\": [") && !text.contains("\"command\"") && !text.contains("\"url\""));
  const auto document = json::Document::parse(std::move(text));
  if (!document && is_meant_as_one) {
    return fail(
        "{}. Save the tools/list result as it came, with no comments, trailing commas or Markdown fence",
        document.error().message);
  }
  if (!document) return messages::ToolListScan();
  const json::Value root = document->root();
  const json::Value result = root["result"].is_object() ? root["result"] : root;
  const json::Value tools = root.is_array() ? root : result["tools"];
  if (!tools.is_array() || root["mcpServers"] || root["servers"]) return messages::ToolListScan();

  messages::ToolListScan scan{.is_tool_list = true};
  Strings names;
  for (const json::Value tool : tools) {
    if (!tool["name"].is_string()) return fail("tool {} has no name", names.size() + 1);
    names.push_back(tool["name"].text());
    scan.tools.push_back({names.back(), flow::shape_of(names.back())});
  }
  auto scanner = TRY(inspect::Scanner::create());
  const inspect::OwnTools own_tools(names);
  for (const json::Value list : {tools, result["prompts"]}) {
    for (const json::Value item : list)
      scan_definition(scanner, *document, item, item["name"].text(), own_tools, scan.findings);
  }
  if (const json::Value instructions = result["instructions"])
    scan_definition(scanner, *document, instructions, "instructions", {}, scan.findings);
  return scan;
}

}  // namespace bulkhead::tool_scan
