#include "confined/bridge/tool_headers.h"

#include "model/mcp/eras.h"

namespace bulkhead::remote {

std::string stated_revision(const mcp::Message& message) {
  return message.params()["_meta"][mcp::meta_key::kVersion].text();
}

ToolHeaders::Listing ToolHeaders::learn(const mcp::Message& tools_answer) {
  constexpr size_t kMostTools = 100'000;
  const std::scoped_lock lock(mutex_);
  const json::Value tools = tools_answer.result()["tools"];
  Listing listing;
  json::Splices splices;
  for (const json::Value tool : tools.is_array() ? tools : json::Value()) {
    const std::string name = tool["name"].text();
    by_tool_.erase(name);
    auto parameters = mcp::find_header_parameters(tool["inputSchema"]);
    if (parameters && !parameters->empty() && by_tool_.size() < kMostTools) by_tool_[name] = *parameters;
    if (parameters) continue;
    splices.remove(tools, tool);
    listing.dropped.push_back(
        {EventKind::finding, Verdict::withhold, visible(name, 128), RuleId::mirrored_header,
         fmt::format("The tool {} was left out: {}.", visible(name, 128), parameters.error().message)});
  }
  listing.answer = splices.apply(tools_answer.root());
  return listing;
}

void ToolHeaders::add_to(http::Headers& headers, const mcp::Message& message) const {
  headers.set("MCP-Protocol-Version", stated_revision(message));
  headers.set("Mcp-Method", message.method());
  const json::Value name = mcp::mirrored_name(message);
  if (name.is_string()) headers.set("Mcp-Name", mcp::encode_header_value(name.text()));
  if (!message.is(mcp::Method::tools_call)) return;

  const std::scoped_lock lock(mutex_);
  const auto tool = by_tool_.find(name.text());
  if (tool == by_tool_.end()) return;
  for (const mcp::HeaderParameter& parameter : tool->second) {
    if (const auto text = mcp::parameter_text(parameter, message.params()["arguments"])) {
      headers.set(parameter.header, mcp::encode_header_value(*text));
    }
  }
}

}  // namespace bulkhead::remote
