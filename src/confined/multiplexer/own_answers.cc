#include "confined/multiplexer/own_answers.h"

#include "confined/multiplexer/renaming.h"

namespace bulkhead::multiplexer {
namespace {

constexpr size_t kLongestQuotation = 64 << 10;

// An entry may come later, or be allowed by a later token, so all that any of them might offer is offered.
constexpr std::string_view kListCapabilities =
    R"("tools":{"listChanged":true},"prompts":{"listChanged":true},)"
    R"("resources":{"listChanged":true,"subscribe":true},"logging":{},"completions":{})";
constexpr std::string_view kLegacyCapabilities =
    R"("tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}},)"
    R"("extensions":{"io.modelcontextprotocol/ui":{}})";
constexpr std::string_view kModernCapabilities =
    R"("extensions":{"io.modelcontextprotocol/tasks":{},"io.modelcontextprotocol/ui":{}})";

// Every line is marked, so that a server cannot end its part and write as another.
std::string quote_lines(std::string text) {
  for (const char* line_end : {"\r\n", "\r", "\v", "\f", "\u0085", "\u2028", "\u2029"})
    text = replace_all(text, line_end, "\n");
  std::string quoted;
  for (const std::string_view line : split(trim(text), '\n')) {
    if (quoted.size() + line.size() > kLongestQuotation) return quoted + "> …\n";
    quoted += fmt::format("> {}\n", line);
  }
  return quoted;
}

std::string list_missing(const std::vector<Report>& reports) {
  Strings missing;
  for (const Report& report : reports) {
    if (report.state != Report::State::answered) missing.push_back(report.server);
  }
  return join(missing, ", ");
}

std::string instructions_from(const CombinedNames& names, const std::vector<Report>& reports) {
  std::string text =
      "This endpoint offers several MCP servers. A server's tool or prompt NAME is called SERVER__NAME here, "
      "and "
      "its resource URI is bulkhead://SERVER/URI.\n";
  if (const std::string missing = list_missing(reports); !missing.empty()) {
    text += fmt::format("These did not answer at first: {}. If their tools are missing, {} tells why.\n",
                        missing, kStatusTool);
  }
  for (const Report& report : reports) {
    if (trim(report.instructions).empty()) continue;
    text += fmt::format("\nThe server {} says this, which applies only to its own tools ({}__*):\n{}",
                        report.server, names.prefix(report.server), quote_lines(report.instructions));
  }
  return text;
}

}  // namespace

std::string own_server_info() { return R"({"name":"bulkhead","version":"1"})"; }

std::string make_own_result(const mcp::Message& request, mcp::Era era, mcp::Members members,
                            const std::vector<Report>& reports) {
  mcp::Members meta;
  mcp::Members missing;
  for (const Report& report : reports) {
    if (report.state != Report::State::answered)
      missing.emplace_back(report.server, json_quote(report.reason));
  }
  if (!missing.empty()) meta.emplace_back("bulkhead/unavailable", mcp::make_object(missing));
  if (era == mcp::Era::modern) {
    meta.emplace_back(mcp::meta_key::kServerInfo, own_server_info());
    members.emplace_back("resultType", json_quote("complete"));
    if (request.has(mcp::Trait::cacheable))
      members.insert(members.end(), {{"ttlMs", "0"}, {"cacheScope", json_quote("private")}});
  }
  if (!meta.empty()) members.emplace_back("_meta", mcp::make_object(meta));
  return mcp::make_result(request.id().raw(), mcp::make_object(members));
}

mcp::Members greeting_members(const mcp::Message& request, mcp::Era era, const CombinedNames& names,
                              const std::vector<Report>& reports) {
  const bool is_modern = era == mcp::Era::modern;
  mcp::Members members = {
      {"capabilities",
       fmt::format("{{{},{}}}", kListCapabilities, is_modern ? kModernCapabilities : kLegacyCapabilities)},
      {"instructions", json_quote(instructions_from(names, reports))}};
  if (is_modern) {
    members.emplace_back("supportedVersions", fmt::format("[{}]", json_quote(mcp::kModernVersion)));
    return members;
  }
  const std::string wanted = request.params()["protocolVersion"].text();
  members.emplace_back("protocolVersion",
                       json_quote(mcp::is_legacy_version(wanted) ? wanted : mcp::kLastLegacyVersion));
  members.emplace_back("serverInfo", own_server_info());
  return members;
}

std::optional<std::string> status_tool(const std::vector<Report>& reports) {
  const std::string missing = list_missing(reports);
  if (missing.empty()) return std::nullopt;
  const std::string description = fmt::format(
      "The tools of these servers are missing from this list: {}. Call this to try them again, and to learn "
      "why "
      "they are missing and what the user can do.",
      missing);
  return mcp::make_object({{"name", json_quote(kStatusTool)},
                           {"description", json_quote(description)},
                           {"inputSchema", R"({"type":"object","properties":{}})"},
                           {"annotations", R"({"readOnlyHint":true})"}});
}

mcp::Members status_members(const std::vector<Report>& reports) {
  std::string text;
  for (const Report& report : reports) {
    text += report.state == Report::State::answered
                ? fmt::format("{} is available.\n", report.server)
                : fmt::format("{} is not available:\n{}", report.server, quote_lines(report.reason));
  }
  return {{"content", fmt::format(R"([{{"type":"text","text":{}}}])", json_quote(text))}};
}

}  // namespace bulkhead::multiplexer
