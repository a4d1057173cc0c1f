#include "model/mcp/revisions.h"

#include <algorithm>

#include "lib/base/hash.h"

namespace bulkhead::mcp {
bool ClientFacts::can_show_forms() const {
  const json::Value elicitation = capabilities["elicitation"];
  return elicitation.is_object() && (elicitation["form"] || !elicitation["url"]);
}

std::string ClientFacts::identity() const {
  Strings names;
  for (const json::Value capability : capabilities.is_object() ? capabilities : json::Value())
    names.push_back(capability.key().text());
  std::ranges::sort(names);
  return visible(fmt::format("{} [{}]", info["name"].text(), join(names, " ")), 200);
}

ClientFacts client_facts(const Message& request) {
  const json::Value params = request.params();
  if (request.is(Method::initialize)) return {false, params["clientInfo"], params["capabilities"]};
  const json::Value meta = params["_meta"];
  if (!meta[meta_key::kVersion]) return {};
  return {true, meta[meta_key::kClientInfo], meta[meta_key::kCapabilities]};
}

std::string meta_like(const Message& request) {
  Strings members;
  for (const std::string_view key : {meta_key::kVersion, meta_key::kClientInfo, meta_key::kCapabilities,
                                     meta_key::kTraceParent, meta_key::kHops}) {
    if (const json::Value value = request.params()["_meta"][key])
      members.push_back(fmt::format("\"{}\":{}", key, value.raw()));
  }
  return members.empty() ? "" : fmt::format("{{{}}}", join(members, ","));
}

json::Value subject_of(const Message& request) {
  const MethodInfo method = request.method_info();
  const json::Value params = request.params();
  if (method == Method::tools_call || method == Method::prompts_get) return params["name"];
  if (method.has(Trait::about_resources)) return params["uri"];
  if (method == Method::completion_complete)
    return params["ref"][params["ref"]["type"].equals("ref/prompt") ? "name" : "uri"];
  return {};
}

std::string fingerprint_of(const Message& request) {
  Strings members;
  for (const json::Value member : request.params()) {
    const json::Value key = member.key();
    if (key.equals("_meta") || key.equals("requestState") || key.equals("inputResponses")) continue;
    members.push_back(canonical(key) + canonical(member));
  }
  std::ranges::sort(members);
  return sha256(json_quote(request.method()) + join(members, ","));
}

json::Value new_task_id(json::Value result) {
  const json::Value direct = result["resultType"].equals("task") ? result["taskId"] : json::Value();
  return direct ? direct : result["task"]["taskId"];
}

bool requires_input(json::Value result) { return result["resultType"].equals("input_required"); }

bool continues_request(const Message& request) {
  return request.params()["requestState"] || request.params()["inputResponses"];
}

void for_each_request_to_client(const Message& message,
                                const std::function<void(std::string_view, json::Value)>& visit) {
  if (message.is_request()) visit(message.method(), message.params());
  const json::Value outer = message.is_answer() ? message.result() : message.params();
  for (const json::Value holder : {outer, outer["result"]}) {
    for (const json::Value request : holder["inputRequests"])
      visit(request["method"].text(), request["params"]);
  }
  for (const json::Value error : {message.error(), outer["error"]}) {
    for (const json::Value params : error["data"]["elicitations"])
      visit(name_of(Method::elicitation_create), params);
  }
}

}  // namespace bulkhead::mcp
