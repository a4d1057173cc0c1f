#include "model/mcp/message.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace bulkhead::mcp {
namespace {

constexpr size_t kLongestId = 1024;

constexpr auto kEnvelopeKeys =
    std::to_array<std::string_view>({"jsonrpc", "id", "method", "params", "result", "error"});
constexpr auto kParamsKeys =
    std::to_array<std::string_view>({"name",           "arguments",      "uri",
                                     "_meta",          "cursor",         "task",
                                     "taskId",         "requestId",      "requestState",
                                     "inputResponses", "inputRequests",  "ref",
                                     "notifications",  "capabilities",   "protocolVersion",
                                     "message",        "includeContext", "url",
                                     "result",         "error"});
constexpr auto kResultKeys = std::to_array<std::string_view>({"content",
                                                              "structuredContent",
                                                              "isError",
                                                              "_meta",
                                                              "resultType",
                                                              "tools",
                                                              "prompts",
                                                              "resources",
                                                              "resourceTemplates",
                                                              "nextCursor",
                                                              "instructions",
                                                              "capabilities",
                                                              "protocolVersion",
                                                              "inputRequests",
                                                              "requestState",
                                                              "roots",
                                                              "task",
                                                              "taskId",
                                                              "result",
                                                              "error"});
constexpr auto kErrorKeys = std::to_array<std::string_view>({"data", "elicitations"});
constexpr auto kDefinitionKeys = std::to_array<std::string_view>({"name", "inputSchema"});

// Go's decoder matches keys whatever their case, and takes the long s and the Kelvin sign for s and k.
Result<> check_spelling(json::Value object, std::span<const std::string_view> protocol_keys) {
  if (!object.is_object()) return {};
  std::string scratch;
  std::string folded;
  for (const json::Value member : object) {
    const std::string_view key = member.key().text(scratch);
    const bool ascii = std::ranges::all_of(key, [](unsigned char c) { return c < 0x80; });
    if (!ascii) folded = replace_all(replace_all(key, "\u017f", "s"), "\u212a", "k");
    const std::string_view plain = ascii ? key : folded;
    for (const std::string_view known : protocol_keys) {
      if (plain.size() == known.size() && key != known && equal_ignoring_case(plain, known)) {
        return fail("its key \"{}\" differs from the protocol's \"{}\" only in case", visible(key), known);
      }
    }
  }
  return {};
}

Result<> check_all_spellings(json::Value root) {
  TRY(check_spelling(root, kEnvelopeKeys));
  const json::Value params = root["params"];
  const json::Value result = root["result"];
  TRY(check_spelling(params, kParamsKeys));
  TRY(check_spelling(result, kResultKeys));
  for (const json::Value list : {result["tools"], result["prompts"]}) {
    for (const json::Value definition : list) TRY(check_spelling(definition, kDefinitionKeys));
  }
  for (const json::Value of_task : {params["result"], result["result"]})
    TRY(check_spelling(of_task, kResultKeys));
  for (const json::Value error : {root["error"], params["error"], result["error"]}) {
    TRY(check_spelling(error, kErrorKeys));
    TRY(check_spelling(error["data"], std::span(kErrorKeys).last(1)));
    for (const json::Value question : error["data"]["elicitations"])
      TRY(check_spelling(question, kParamsKeys));
  }
  for (const json::Value holder : {params, result, params["result"], result["result"]}) {
    for (const json::Value response : holder["inputResponses"]) TRY(check_spelling(response, kResultKeys));
    for (const json::Value request : holder["inputRequests"]) TRY(check_all_spellings(request));
  }
  return {};
}

bool is_id(json::Value id) {
  return (id.is_string() || id.type() == json::Type::number) && id.raw().size() <= kLongestId;
}

Result<Message::Kind> kind_of(json::Value root) {
  const json::Value id = root["id"];
  const json::Value result = root["result"];
  // JSON-RPC 1.0 habits: null beside the member that counts.
  const bool has_error = root["error"] && root["error"].type() != json::Type::null;
  const bool has_result = result && !(has_error && result.type() == json::Type::null);
  if (const json::Value method = root["method"]) {
    const json::Value params = root["params"];
    if (!method.is_string() || method.raw().size() > kLongestId) return fail("its method is not a name");
    if (result || root["error"]) return fail("it is both a request and an answer");
    if (params && !params.is_object() && params.type() != json::Type::null)
      return fail("its params are not an object");
    if (id && !is_id(id)) return fail("its id is not a number or a short string");
    return id ? Message::Kind::request : Message::Kind::notification;
  }
  if (has_result == has_error) return fail("it needs exactly one of method, result and error");
  if (has_error && !root["error"].is_object()) return fail("its error is not an object");
  // An error may be about a message whose id could not be read.
  if (!is_id(id) && (has_result || (id && id.type() != json::Type::null)))
    return fail("its id is not a number or a short string");
  return has_error ? Message::Kind::error : Message::Kind::result;
}

std::string params_member(std::string_view params) {
  return params.empty() ? "" : fmt::format(",\"params\":{}", params);
}

}  // namespace

Result<Message> Message::from(json::Document&& document) {
  const json::Value root = document.root();
  if (!root.is_object()) return fail("it is not a JSON object");
  TRY(check_all_spellings(root));
  if (!root["jsonrpc"].equals("2.0")) return fail("it lacks \"jsonrpc\": \"2.0\"");
  const Kind kind = TRY(kind_of(root));
  Message message(std::move(document));
  message.kind_ = kind;
  message.id_ = root["id"];
  message.method_ = root["method"].text();
  message.method_info_ = look_up_method(message.method_);
  return message;
}

Result<Message> Message::parse(std::string bytes) {
  json::Document document = TRY(json::Document::parse(std::move(bytes)));
  return from(std::move(document));
}

std::string id_key(json::Value id) {
  constexpr double kLargestExact = 9007199254740992.0;
  if (id.is_string()) return '"' + id.text();
  if (const auto integer = id.integer()) return std::to_string(*integer);
  if (const auto number = id.number();
      number && std::abs(*number) <= kLargestExact && std::trunc(*number) == *number) {
    return std::to_string(static_cast<int64_t>(*number));
  }
  return std::string(id.raw());
}

std::string make_request(std::string_view id, std::string_view method, std::string_view params) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"method":{}{}}})", id, json_quote(method),
                     params_member(params));
}

std::string make_notification(std::string_view method, std::string_view params) {
  return fmt::format(R"({{"jsonrpc":"2.0","method":{}{}}})", json_quote(method), params_member(params));
}

std::string make_request(std::string_view id, Method method, std::string_view params) {
  return make_request(id, name_of(method), params);
}

std::string make_notification(Method method, std::string_view params) {
  return make_notification(name_of(method), params);
}

std::string make_result(std::string_view id, std::string_view result) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{}}})", id, result);
}

std::string make_error(std::string_view id, int code, std::string_view message) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{{"code":{},"message":{}}}}})", id, code,
                     json_quote(message));
}

}  // namespace bulkhead::mcp
