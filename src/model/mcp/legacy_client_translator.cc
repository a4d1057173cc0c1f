#include "model/mcp/legacy_client_translator.h"

#include <algorithm>
#include <utility>

namespace bulkhead::mcp {
namespace {

constexpr int kMostInputRounds = 32;
constexpr size_t kMostInputsInRound = 64;
constexpr size_t kMostListenStreams = 1024;

// Legacy clients reject a whole listing or result over structured output that is not an object.
void keep_only_object_output(json::Splices& splices, json::Value result) {
  for (const json::Value tool : result["tools"]) {
    if (!tool["outputSchema"]["type"].equals("object")) splices.remove(tool, tool["outputSchema"]);
  }
  const json::Value structured = result["structuredContent"];
  if (!structured || structured.is_object()) return;
  splices.remove(result, structured);
  if (result["content"].size() > 0) return;
  splices.set(result, "content",
              fmt::format(R"([{{"type":"text","text":{}}}])", json_quote(structured.raw())));
}

std::string as_legacy_answer(const Message& answer, const Message& request) {
  json::Splices splices;
  splices.replace(answer.id(), std::string(request.id().raw()));
  const json::Value result = answer.result();
  for (const char* key : {"resultType", "ttlMs", "cacheScope"}) splices.remove(result, result[key]);
  splices.remove(result["_meta"], result["_meta"][meta_key::kServerInfo]);
  keep_only_object_output(splices, result);
  const json::Value code = answer.error()["code"];
  if (request.is(Method::resources_read) && code.integer() == error_code::kInvalidParams) {
    splices.replace(code, std::to_string(error_code::kLegacyResourceNotFound));
  }
  return splices.apply(answer.root());
}

}  // namespace

void LegacyClientTranslator::from_client(const Message& message) {
  if (message.is_request()) return on_request(message);
  if (message.is_answer()) return on_input(message);
  if (message.is(Method::cancelled)) return cancel(message.params()["requestId"]);
  if (message.is(Method::initialized) && !std::exchange(listening_, true)) listen_for_lists();
}

void LegacyClientTranslator::on_request(const Message& request) {
  const MethodInfo method = request.method_info();
  const std::string_view id = request.id().raw();
  const json::Value params = request.params();
  const auto refuse = [&](int code, std::string_view why) { sinks_.to_client(make_error(id, code, why)); };

  if (method == Method::initialize) return sinks_.to_client(make_result(id, handshake(request)));
  if (method == Method::logging_set_level) {
    if (!log_rank(params["level"])) return refuse(error_code::kInvalidParams, "unknown log level");
    log_level_ = params["level"].raw();
  } else if (method == Method::resources_subscribe) {
    const std::string uri = params["uri"].text();
    if (uri.empty()) return refuse(error_code::kInvalidParams, "a subscription needs a uri");
    if (subscriptions_.size() >= kMostListenStreams)
      return refuse(error_code::kRefused, "too many subscriptions");
    if (!subscriptions_.contains(uri)) {
      subscriptions_[uri] = listen(fmt::format(R"({{"resourceSubscriptions":[{}]}})", json_quote(uri)));
    }
  } else if (method == Method::resources_unsubscribe) {
    if (const auto stream = subscriptions_.extract(params["uri"].text())) {
      sinks_.to_server(make_cancellation(std::to_string(stream.mapped())));
    }
  } else if (method.has(Trait::about_tasks) || method == Method::subscriptions_listen) {
    return refuse(error_code::kUnknownMethod, "this method does not cross between protocol revisions");
  } else if (method != Method::ping) {
    return send({.request = *Message::parse(std::string(request.bytes()))});
  }
  sinks_.to_client(make_result(id, "{}"));
}

std::string LegacyClientTranslator::handshake(const Message& request) {
  client_ = describe_client(request);
  const std::string wanted = request.params()["protocolVersion"].text();
  Members result = {{"protocolVersion", json_quote(is_legacy_version(wanted) ? wanted : kLastLegacyVersion)},
                    {"capabilities", server_.capabilities},
                    {"serverInfo", server_.info}};
  if (!server_.instructions.empty()) result.emplace_back("instructions", server_.instructions);
  return make_object(result);
}

void LegacyClientTranslator::listen_for_lists() {
  const json::Document capabilities = *json::Document::parse(server_.capabilities);
  Members filter;
  for (const ListKind& kind : kListKinds) {
    if (capabilities.root()[kind.capability]["listChanged"].is_true())
      filter.emplace_back(kind.filter, "true");
  }
  if (!filter.empty()) listen(make_object(filter));
}

int64_t LegacyClientTranslator::listen(std::string filter) {
  const int64_t id = next_id_++;
  const Members params = {{"notifications", std::move(filter)}, {"_meta", make_object(modern_meta(client_))}};
  sinks_.to_server(make_request(std::to_string(id), Method::subscriptions_listen, make_object(params)));
  return id;
}

void LegacyClientTranslator::forget_stream(int64_t id) {
  std::erase_if(subscriptions_, [&](const auto& subscription) { return subscription.second == id; });
}

void LegacyClientTranslator::send(Call call) {
  const int64_t id = next_id_++;
  const json::Value params = call.request.params();
  json::Splices splices;
  splices.replace(call.request.id(), std::to_string(id));
  splices.remove(params, params["task"]);
  Members meta = modern_meta(client_);
  meta.emplace_back(meta_key::kLogLevel, log_level_);
  set_meta(splices, call.request, meta);
  if (!call.state.empty()) splices.set(params, "requestState", call.state);
  if (!call.responses.empty()) {
    splices.set(params, "inputResponses", make_object(Members(call.responses.begin(), call.responses.end())));
  }
  sinks_.to_server(splices.apply(call.request.root()));
  call.responses.clear();
  calls_.emplace(id, std::move(call));
}

void LegacyClientTranslator::cancel(json::Value id) {
  const std::string key = id_key(id);
  const auto call =
      std::ranges::find_if(calls_, [&](const auto& one) { return id_key(one.second.request.id()) == key; });
  if (call == calls_.end()) return;
  if (call->second.asked.empty()) sinks_.to_server(make_cancellation(std::to_string(call->first)));
  abandon(call, "");
}

// Withdraws the call's questions and, given a reason, answers it with an error.
void LegacyClientTranslator::abandon(Calls::iterator call, std::string_view why) {
  for (const auto& [id, key] : call->second.asked) sinks_.to_client(make_cancellation(std::to_string(id)));
  if (!why.empty()) sinks_.to_client(make_error(call->second.request.id().raw(), error_code::kInternal, why));
  calls_.erase(call);
}

void LegacyClientTranslator::on_input(const Message& answer) {
  const int64_t id = answer.id().integer().value_or(0);
  const auto call =
      std::ranges::find_if(calls_, [&](const auto& one) { return one.second.asked.contains(id); });
  if (call == calls_.end()) return;
  const std::string key = call->second.asked.extract(id).mapped();
  if (answer.kind() == Message::Kind::error) {
    return abandon(call, "the client refused a request for input: " + answer.error()["message"].text());
  }
  call->second.responses[key] = answer.result().raw();
  if (call->second.asked.empty()) send(std::move(calls_.extract(call).mapped()));
}

void LegacyClientTranslator::from_server(const Message& message) {
  if (message.is_answer()) return on_answer(message);
  if (message.is_request()) {
    return sinks_.to_server(
        make_error(message.id().raw(), error_code::kUnknownMethod, "servers send no requests"));
  }
  if (message.is(Method::subscriptions_acknowledged)) return;
  if (message.is(Method::cancelled))  // Only ever of a listen stream.
    return forget_stream(message.params()["requestId"].integer().value_or(0));
  json::Splices splices;
  const json::Value meta = message.params()["_meta"];
  splices.remove(meta, meta[meta_key::kSubscription]);
  sinks_.to_client(splices.apply(message.root()));
}

void LegacyClientTranslator::on_answer(const Message& answer) {
  const int64_t id = answer.id().integer().value_or(0);
  const auto call = calls_.find(id);
  if (call == calls_.end()) return forget_stream(id);
  if (!call->second.asked.empty()) return;
  const json::Value type = answer.result()["resultType"];
  if (type.equals("input_required") && call->second.request.has(Trait::is_call)) {
    return ask(call, answer.result());
  }
  if (type && !type.equals("complete"))
    return abandon(call, "the server's result is of a type that was not offered");
  sinks_.to_client(as_legacy_answer(answer, call->second.request));
  calls_.erase(call);
}

void LegacyClientTranslator::ask(Calls::iterator call, json::Value result) {
  const json::Value inputs = result["inputRequests"].is_object() ? result["inputRequests"] : json::Value();
  if (++call->second.rounds > kMostInputRounds || inputs.size() > kMostInputsInRound) {
    return abandon(call, "the server keeps asking for input");
  }
  const json::Document capabilities = *json::Document::parse(client_.capabilities);
  for (const json::Value input : inputs) {
    if (!capabilities.root()[capability_for(look_up_method(input["method"].text()).id)]) {
      return abandon(call, "the server asks for input of a kind that this client did not declare");
    }
  }
  call->second.state = result["requestState"].raw();
  for (const json::Value input : inputs) {
    const std::string id = std::to_string(next_id_);
    call->second.asked[next_id_++] = input.key().text();
    const json::Value params = input["params"];
    json::Splices splices;
    // Required in the legacy revisions, and gone from the modern one.
    if (params["mode"].equals("url") && !params["elicitationId"])
      splices.set(params, "elicitationId", json_quote(id));
    sinks_.to_client(
        make_request(id, input["method"].text(), params.is_object() ? splices.apply(params) : ""));
  }
  if (call->second.asked.empty()) send(std::move(calls_.extract(call).mapped()));
}

}  // namespace bulkhead::mcp
