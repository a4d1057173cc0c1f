#include "confined/front/modern_request.h"

#include <algorithm>

#include "model/mcp/eras.h"
#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kVersionHeader = "MCP-Protocol-Version";
constexpr std::string_view kTasksExtension = "io.modelcontextprotocol/tasks";
constexpr size_t kMostMirroredTools = 10'000;

std::unexpected<Refusal> header_mismatch(std::string_view header) {
  return refusal(
      400, mcp::error_code::kHeaderMismatch,
      fmt::format("the {} header is missing, repeated, malformed, or differs from the body", header));
}

std::optional<std::string> sole_value(const http::Headers& headers, std::string_view name) {
  // Other bytes must come in base64: an intermediary may read them in another character set.
  const std::string_view value = headers.get(name);
  const bool ascii = std::ranges::all_of(value, [](unsigned char c) { return c < 0x80; });
  return ascii && headers.count(name) == 1 ? mcp::decode_header_value(value) : std::nullopt;
}

std::unexpected<Refusal> unsupported_version(std::string_view version) {
  auto refused = refusal(400, mcp::error_code::kUnsupportedVersion, "Unsupported protocol version");
  refused.error().data =
      fmt::format(R"({{"supported":["{}"],"requested":{}}})", mcp::kModernVersion, json_quote(version));
  return refused;
}

// 42.0 in a header is the 42 of the body.
bool same_number(const std::string& left, const std::string& right) {
  const auto first = json::Document::parse(left);
  const auto second = json::Document::parse(right);
  return first && second && first->root().number() && first->root().number() == second->root().number();
}

}  // namespace

bool is_modern(const mcp::Message& message, const http::Headers& headers) {
  if (message.params()["_meta"][mcp::meta_key::kVersion]) return true;
  const auto version = headers.find(kVersionHeader);
  return version && !mcp::is_legacy_version(*version) && !message.is(mcp::Method::initialize);
}

Checked<> check_modern_request(const mcp::Message& request, const http::Headers& headers) {
  const json::Value meta = request.params()["_meta"];
  const json::Value version = meta[mcp::meta_key::kVersion];
  const std::string_view claimed = headers.get(kVersionHeader);
  if (version.is_string() && (headers.count(kVersionHeader) != 1 || !version.equals(claimed))) {
    return header_mismatch(kVersionHeader);
  }
  if (claimed != mcp::kModernVersion) return unsupported_version(claimed);
  if (!version.is_string() || !meta[mcp::meta_key::kCapabilities].is_object()) {
    return refusal(
        400, mcp::error_code::kInvalidParams,
        fmt::format("params._meta needs {} and {}", mcp::meta_key::kVersion, mcp::meta_key::kCapabilities));
  }
  if (headers.count("Mcp-Method") != 1 || headers.get("Mcp-Method") != request.method()) {
    return header_mismatch("Mcp-Method");
  }
  if (request.has(mcp::Trait::legacy_only)) {
    return refusal(404, mcp::error_code::kUnknownMethod,
                   fmt::format("{} has no such method", mcp::kModernVersion));
  }
  const json::Value name = mcp::mirrored_name(request);
  if (name.is_string() && sole_value(headers, "Mcp-Name") != name.text()) return header_mismatch("Mcp-Name");
  if (request.has(mcp::Trait::about_tasks) &&
      !meta[mcp::meta_key::kCapabilities]["extensions"][kTasksExtension]) {
    auto refused =
        refusal(400, mcp::error_code::kMissingCapability, "the request must declare the tasks extension");
    refused.error().data =
        fmt::format(R"({{"requiredCapabilities":{{"extensions":{{"{}":{{}}}}}}}})", kTasksExtension);
    return refused;
  }
  return {};
}

int modern_status(const mcp::Message& answer) {
  switch (answer.error()["code"].integer().value_or(0)) {
    case mcp::error_code::kUnknownMethod:
      return 404;
    case mcp::error_code::kHeaderMismatch:
    case mcp::error_code::kMissingCapability:
    case mcp::error_code::kUnsupportedVersion:
      return 400;
    default:
      return 200;
  }
}

void MirroredArguments::learn(json::Value tools) {
  for (const json::Value tool : tools) {
    by_tool_.erase(tool["name"].text());
    auto parameters = mcp::find_header_parameters(tool["inputSchema"]);
    if (parameters && !parameters->empty() && by_tool_.size() < kMostMirroredTools) {
      by_tool_[tool["name"].text()] = *std::move(parameters);
    }
  }
}

Checked<> MirroredArguments::check(const mcp::Message& call, const http::Headers& headers) const {
  if (by_tool_.empty() || !call.is(mcp::Method::tools_call)) return {};
  const auto tool = by_tool_.find(call.params()["name"].text());
  if (tool == by_tool_.end()) return {};
  for (const mcp::HeaderParameter& parameter : tool->second) {
    json::Value argument = call.params()["arguments"];
    const auto expected = mcp::parameter_text(parameter, argument);
    for (const std::string& key : parameter.path) argument = argument[key];
    const auto sent = sole_value(headers, parameter.header);
    const bool agrees =
        expected ? sent && (sent == expected || (argument.number() && same_number(*sent, *expected)))
                 : !headers.find(parameter.header) && (!argument || argument.type() == json::Type::null);
    if (!agrees) return header_mismatch(parameter.header);
  }
  return {};
}

}  // namespace bulkhead::serve
