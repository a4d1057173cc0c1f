#include "confined/gate/result_lines.h"

#include <algorithm>
#include <array>

#include "confined/gate/checklist.h"
#include "confined/gate/own_messages.h"

namespace bulkhead::gate {
namespace {

constexpr std::string_view kMember = "bulkhead";

bool shows_only_structured_content(const ClientConnection& client) {
  return client.identity().starts_with("claude-code") || client.identity().starts_with("codex");
}

// Clients check a result against this schema. Anything that could forbid a further member counts as doing so.
bool takes_further_members(json::Value schema) {
  constexpr auto kLimiting = std::to_array<std::string_view>(
      {"unevaluatedProperties", "patternProperties", "propertyNames", "maxProperties", "dependentSchemas",
       "$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "not", "if", "const", "enum"});
  const json::Value others = schema["additionalProperties"];
  return (!others || others.is_true() || others.raw() == "{}") && !schema["properties"][kMember] &&
         std::ranges::none_of(kLimiting, [&](std::string_view keyword) { return bool(schema[keyword]); });
}

}  // namespace

bool can_carry_lines(const mcp::Message& answer) {
  return answer.error()["message"].is_string() || tool_result_in(answer)["content"].is_array();
}

LinePlace place_for_lines(const mcp::Message& answer, json::Value tool, const ClientConnection& client) {
  const json::Value result = tool_result_in(answer);
  const json::Value structured = result["structuredContent"];
  if (!structured || result["isError"].is_true() || !shows_only_structured_content(client))
    return LinePlace::content;
  return tool && structured.is_object() && !structured[kMember] && takes_further_members(tool["outputSchema"])
             ? LinePlace::structured
             : LinePlace::unseen;
}

Result<mcp::Message> with_lines(const mcp::Message& answer, const std::string& lines, LinePlace place) {
  const json::Value result = tool_result_in(answer);
  json::Splices splices;
  splices.replace(answer.error()["message"], json_quote(answer.error()["message"].text() + "\n" + lines));
  splices.append(result["content"], fmt::format(R"({{"type":"text","text":{}}})", json_quote(lines)));
  if (place == LinePlace::structured) splices.set(result["structuredContent"], kMember, json_quote(lines));
  return mcp::Message::parse(splices.apply(answer.root()));
}

mcp::Message as_failure(const mcp::Message& answer, const std::string& lines) {
  if (const json::Value result = tool_result_in(answer); result["content"].is_array()) {
    json::Splices splices;
    splices.prepend(result["content"], fmt::format(R"({{"type":"text","text":{}}})", json_quote(lines)));
    splices.remove(result, result["structuredContent"]);
    splices.set(result, "isError", "true");
    if (auto failure = mcp::Message::parse(splices.apply(answer.root()))) return *std::move(failure);
  }
  const std::string said = answer.error()["message"].text();
  return own_error(answer.id().raw(), mcp::error_code::kRefused,
                   said.empty() ? lines : lines + "\n" + visible(said, 2000));
}

}  // namespace bulkhead::gate
