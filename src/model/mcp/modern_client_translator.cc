#include "model/mcp/modern_client_translator.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"

namespace bulkhead::mcp {
namespace {

constexpr size_t kMostQuestionsInCall = 64;
constexpr size_t kMostOpenCalls = 4096;
constexpr size_t kMostUrisInStream = 1024;

}  // namespace

std::string answer_without_client(const Message& request) {
  if (request.is(Method::ping)) return make_result(request.id().raw(), "{}");
  return make_error(request.id().raw(), error_code::kUnknownMethod,
                    "the client can be asked only during a call that declares the capability");
}

std::string ModernClientTranslator::make_modern_result(std::string_view id, std::string_view type,
                                                       Members members) const {
  members.emplace_back("resultType", json_quote(type));
  members.emplace_back("_meta", make_object({{meta_key::kServerInfo, server_.info}}));
  return make_result(id, make_object(members));
}

// A request of our own, whose answer nobody waits for.
void ModernClientTranslator::tell_server(Method method, std::string_view key, std::string json) {
  sinks_.to_server(make_request(std::to_string(next_id_++), method, make_object({{key, std::move(json)}})));
}

void ModernClientTranslator::from_client(const Message& message) {
  if (message.is_request()) return on_request(message);
  if (message.is(Method::cancelled)) cancel(message.params()["requestId"]);
}

void ModernClientTranslator::on_request(const Message& request) {
  const MethodInfo method = request.method_info();
  if (method == Method::server_discover) {
    Members members = {{"supportedVersions", fmt::format("[\"{}\"]", kModernVersion)},
                       {"capabilities", server_.capabilities},
                       {"ttlMs", "0"},
                       {"cacheScope", "\"private\""}};
    if (!server_.instructions.empty()) members.emplace_back("instructions", server_.instructions);
    return sinks_.to_client(make_modern_result(request.id().raw(), "complete", std::move(members)));
  }
  if (method.has(Trait::legacy_only)) {
    return sinks_.to_client(make_error(request.id().raw(), error_code::kUnknownMethod, "Method not found"));
  }
  if (method.has(Trait::about_tasks)) return tasks_.from_client(request);
  if (method == Method::subscriptions_listen) return listen(request);
  request.params()["requestState"] ? resume(request) : start(request);
}

void ModernClientTranslator::attach(Call& call, const Message& request) {
  const json::Value meta = request.params()["_meta"];
  call.method = request.method();
  call.id = request.id().raw();
  call.id_key = id_key(request.id());
  call.progress_token = meta[meta_key::kProgressToken].raw();
  call.log_rank = log_rank(meta[meta_key::kLogLevel]);
  call.state.clear();
  call.capabilities.clear();
  for (const char* capability : {"elicitation", "sampling", "roots"}) {
    if (request.has(Trait::is_call) && meta[meta_key::kCapabilities][capability])
      call.capabilities.insert(capability);
  }
  if (call.log_rank && (!server_log_rank_ || *call.log_rank < *server_log_rank_)) {
    server_log_rank_ = call.log_rank;
    if (json::Document::parse(server_.capabilities)->root()["logging"]) {
      tell_server(Method::logging_set_level, "level", std::string(meta[meta_key::kLogLevel].raw()));
    }
  }
}

void ModernClientTranslator::start(const Message& request) {
  if (calls_.size() >= kMostOpenCalls) {
    return sinks_.to_client(
        make_error(request.id().raw(), error_code::kRefused, "too many calls wait for input"));
  }
  const int64_t id = next_id_++;
  attach(calls_[id], request);
  const json::Value params = request.params();
  const json::Value meta = params["_meta"];
  json::Splices splices;
  splices.replace(request.id(), std::to_string(id));
  splices.replace(meta[meta_key::kProgressToken], std::to_string(id));
  splices.remove(params, params["inputResponses"]);
  calls_[id].asked_for_task = tasks_.should_be_task(request);
  calls_[id].asked_for_task ? splices.set(params, "task", "{}") : splices.remove(params, params["task"]);
  for (const auto key :
       {meta_key::kVersion, meta_key::kCapabilities, meta_key::kClientInfo, meta_key::kLogLevel}) {
    splices.remove(meta, meta[key]);
  }
  sinks_.to_server(splices.apply(request.root()));
}

void ModernClientTranslator::resume(const Message& request) {
  const std::string state = request.params()["requestState"].text();
  const auto found = std::ranges::find_if(calls_, [&](const auto& one) {
    return !state.empty() && equal_in_constant_time(one.second.state, state) &&
           one.second.method == request.method();
  });
  if (found == calls_.end()) {
    return sinks_.to_client(make_error(request.id().raw(), error_code::kInvalidParams,
                                       "the requestState is unknown, used or expired; send the call afresh"));
  }
  Call& call = found->second;
  attach(call, request);
  if (call.early_answer) return finish(found, *call.early_answer);
  std::erase_if(call.questions, [&](const auto& keyed) {
    const json::Value response = request.params()["inputResponses"][keyed.first];
    if (response.is_object()) sinks_.to_server(make_result(keyed.second.id, response.raw()));
    return response.is_object();
  });
  if (!call.questions.empty()) park(call);
}

void ModernClientTranslator::cancel(json::Value id) {
  const std::string key = id_key(id);
  if (const auto listener = listeners_.extract(key)) {
    for (const std::string& uri : listener.mapped().uris) {
      if (!is_watched(uri)) tell_server(Method::resources_unsubscribe, "uri", json_quote(uri));
    }
  }
  const auto call = std::ranges::find_if(
      calls_, [&](const auto& one) { return !one.second.id.empty() && one.second.id_key == key; });
  if (call != calls_.end()) drop(call);
}

void ModernClientTranslator::drop(Calls::iterator call) {
  if (!call->second.early_answer) sinks_.to_server(make_cancellation(std::to_string(call->first)));
  for (const auto& [key, question] : call->second.questions) {
    sinks_.to_server(make_error(question.id, error_code::kInternal, "the client did not answer"));
  }
  calls_.erase(call);
}

void ModernClientTranslator::advance(std::chrono::seconds elapsed) {
  for (auto next = calls_.begin(); next != calls_.end();) {
    const auto call = next++;
    call->second.parked_for += elapsed;
    if (call->second.id.empty() && call->second.parked_for > input_time_) drop(call);
  }
}

bool ModernClientTranslator::is_watched(const std::string& uri) const {
  return std::ranges::any_of(listeners_, [&](const auto& one) { return one.second.uris.contains(uri); });
}

void ModernClientTranslator::listen(const Message& request) {
  const json::Document offered = *json::Document::parse(server_.capabilities);
  const json::Value wanted = request.params()["notifications"];
  Listener listener{.id = std::string(request.id().raw())};
  Members granted;
  for (const ListKind& kind : kListKinds) {
    if (!wanted[kind.filter].is_true() || !offered.root()[kind.capability]["listChanged"].is_true()) continue;
    listener.notifications.emplace(kind.notification);
    granted.emplace_back(kind.filter, "true");
  }
  Strings uris;
  const bool can_subscribe = offered.root()["resources"]["subscribe"].is_true();
  for (const json::Value uri : can_subscribe ? wanted["resourceSubscriptions"] : json::Value()) {
    if (!uri.is_string() || uris.size() == kMostUrisInStream || !listener.uris.insert(uri.text()).second)
      continue;
    uris.emplace_back(uri.raw());
    if (!is_watched(uri.text())) tell_server(Method::resources_subscribe, "uri", uris.back());
  }
  if (!uris.empty()) granted.emplace_back("resourceSubscriptions", fmt::format("[{}]", join(uris, ",")));
  sinks_.to_client(
      make_notification(Method::subscriptions_acknowledged,
                        make_object({{"notifications", make_object(granted)},
                                     {"_meta", make_object({{meta_key::kSubscription, listener.id}})}})));
  listeners_[id_key(request.id())] = std::move(listener);
}

void ModernClientTranslator::from_server(const Message& message) {
  if (tasks_.from_server(message)) return;
  if (message.is_request()) return on_question(message);
  if (!message.is_answer()) return on_notification(message);
  const auto call = calls_.find(message.id().integer().value_or(0));
  if (call == calls_.end()) return;
  if (!call->second.id.empty()) return finish(call, message);
  call->second.questions.clear();
  call->second.early_answer = *Message::parse(std::string(message.bytes()));
}

// Nothing in a legacy request says which call it is for. It is attached to the newest call that declares its
// capability, and to a parked one only if there is no other. Whichever is chosen, the answer reaches the
// server under the right id.
void ModernClientTranslator::on_question(const Message& request) {
  Call* carrier = nullptr;
  for (auto& [id, call] : calls_) {
    const bool can = call.capabilities.contains(capability_for(request.method_info().id)) &&
                     !call.early_answer && call.questions.size() < kMostQuestionsInCall;
    if (can && (carrier == nullptr || carrier->id.empty() || !call.id.empty())) carrier = &call;
  }
  if (carrier == nullptr) return sinks_.to_server(answer_without_client(request));
  const json::Value params = request.params();
  carrier->questions[fmt::format("input-{}", next_id_++)] = {
      std::string(request.id().raw()),
      make_object({{"method", json_quote(request.method())},
                   {"params", std::string(params.is_object() ? params.raw() : "{}")}})};
  if (!carrier->id.empty()) park(*carrier);
}

void ModernClientTranslator::park(Call& call) {
  Members inputs;
  for (const auto& [key, question] : call.questions) inputs.emplace_back(key, question.request);
  call.state = to_base64url(random_bytes(24));
  call.parked_for = {};
  sinks_.to_client(
      make_modern_result(std::exchange(call.id, {}), "input_required",
                         {{"inputRequests", make_object(inputs)}, {"requestState", json_quote(call.state)}}));
}

void ModernClientTranslator::finish(Calls::iterator call, const Message& answer) {
  const json::Value result = answer.result();
  if (look_up_method(call->second.method) == Method::tools_list) tasks_.learn_tools(result);
  if (call->second.asked_for_task && result["task"]["taskId"].is_string()) {
    Members task = TaskTranslator::members_of(result["task"]);
    task.emplace_back("status", R"("working")");  // Any other status comes with details, which a poll brings.
    sinks_.to_client(make_modern_result(call->second.id, "task", std::move(task)));
    calls_.erase(call);
    return;
  }
  const json::Value code = answer.error()["code"];
  json::Splices splices;
  splices.replace(answer.id(), call->second.id);
  splices.set(result, "resultType", "\"complete\"");
  set_meta(splices, answer, {{meta_key::kServerInfo, server_.info}});
  if (look_up_method(call->second.method).has(Trait::cacheable)) {
    splices.set(result, "ttlMs", "0");
    splices.set(result, "cacheScope", "\"private\"");
  }
  if (code.integer() == error_code::kLegacyResourceNotFound) {
    splices.replace(code, std::to_string(error_code::kInvalidParams));
  }
  sinks_.to_client(splices.apply(answer.root()));
  calls_.erase(call);
}

void ModernClientTranslator::on_notification(const Message& notification) {
  const MethodInfo method = notification.method_info();
  const json::Value params = notification.params();
  if (method == Method::progress) {
    const auto call = calls_.find(params[meta_key::kProgressToken].integer().value_or(0));
    if (call == calls_.end() || call->second.id.empty() || call->second.progress_token.empty()) return;
    json::Splices splices;
    splices.replace(params[meta_key::kProgressToken], call->second.progress_token);
    return sinks_.to_client(splices.apply(notification.root()));
  }
  if (method == Method::log_message) {
    const auto rank = log_rank(params["level"]);
    const auto wants = [&](const auto& one) {
      return !one.second.id.empty() && one.second.log_rank && one.second.log_rank <= rank;
    };
    if (std::ranges::any_of(calls_, wants)) sinks_.to_client(std::string(notification.bytes()));
    return;
  }
  const bool updated = method == Method::resources_updated;
  for (const auto& [key, listener] : listeners_) {
    if (updated ? !listener.uris.contains(params["uri"].text())
                : !listener.notifications.contains(notification.method()))
      continue;
    json::Splices splices;
    set_meta(splices, notification, {{meta_key::kSubscription, listener.id}});
    sinks_.to_client(splices.apply(notification.root()));
  }
}

}  // namespace bulkhead::mcp
