#include "confined/stand_in/stand_in.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"
#include "model/mcp/eras.h"

namespace bulkhead::stand_in {
namespace {

using mcp::Method;

constexpr std::string_view kTool = "connect_account";
constexpr std::string_view kOwnIdPrefix = "bulkhead-account-";
constexpr std::string_view kOpeningId = R"("bulkhead-account-initialize")";
constexpr int64_t kMostElicitations = 64;

std::string server_description(const mcp::Message& initialize, const std::string& server) {
  const std::string asked = initialize.params()["protocolVersion"].text();
  JsonObject capabilities;
  for (const mcp::ListKind& kind : mcp::kListKinds)
    capabilities[kind.capability] = JsonObject{{"listChanged", true}};
  return to_json(JsonObject{
      {"protocolVersion", mcp::is_legacy_version(asked) ? std::string_view(asked) : mcp::kLastLegacyVersion},
      {"capabilities", capabilities},
      {"serverInfo", JsonObject{{"name", server}, {"version", "0"}}}});
}

}  // namespace

StandIn::StandIn(Invitation invitation, mcp::BridgeSinks sinks)
    : invitation_(std::move(invitation)),
      sinks_(std::move(sinks)),
      bridge_(mcp::Era::legacy, {.to_server = sinks_.to_server, .to_client = [this](std::string json) {
                                   translated_.push_back(std::move(json));
                                 }}) {}

std::string StandIn::instruction() const {
  return fmt::format(
      "{0} needs the user's own account, which is not connected yet. The user connects it in a browser, at "
      "{1} . The tools of {0} appear after that. Never ask for a token or a password in the conversation.",
      invitation_.server, invitation_.url);
}

void StandIn::answer_call(std::string_view id, std::string_view text, bool is_error) const {
  const JsonArray content{JsonObject{{"type", "text"}, {"text", text}}};
  sinks_.to_client(mcp::make_result(id, to_json(JsonObject{{"content", content}, {"isError", is_error}})));
}

void StandIn::from_client(std::string line) {
  auto message = mcp::Message::parse(std::move(line));
  if (!message || take_own(*message)) return;
  if (phase_ == Phase::opening) return waiting_.push_back(std::string(message->bytes()));
  if (phase_ == Phase::relaying) {
    bridge_.from_client(*message);
    return deliver_translated();
  }
  if (message->is_request()) answer(*std::move(message));
}

void StandIn::answer(mcp::Message request) {
  const auto reply = [&](std::string_view result) {
    sinks_.to_client(mcp::make_result(request.id().raw(), result));
  };
  if (request.is(Method::initialize)) {
    reply(server_description(request, invitation_.server));
    initialize_ = std::move(request);
  } else if (request.is(Method::ping) || request.is(Method::logging_set_level)) {
    reply("{}");
  } else if (!initialize_) {
    sinks_.to_client(
        mcp::make_error(request.id().raw(), mcp::error_code::kUnknownMethod, "initialize first"));
  } else if (request.is(Method::tools_list)) {
    const JsonObject tool{{"name", kTool},
                          {"description", instruction()},
                          {"inputSchema", JsonObject{{"type", "object"}, {"properties", JsonObject()}}},
                          {"annotations", JsonObject{{"readOnlyHint", true}}}};
    reply(to_json(JsonObject{{"tools", JsonArray{tool}}}));
  } else if (request.is(Method::prompts_list)) {
    reply(R"({"prompts":[]})");
  } else if (request.is(Method::resources_list)) {
    reply(R"({"resources":[]})");
  } else if (request.is(Method::resources_templates_list)) {
    reply(R"({"resourceTemplates":[]})");
  } else if (request.is(Method::tools_call)) {
    invite(request);
  } else {
    sinks_.to_client(
        mcp::make_error(request.id().raw(), mcp::error_code::kRefused, "bulkhead: " + instruction()));
  }
}

// A client may remember the real server's tools, so a call of any name gets the invitation.
void StandIn::invite(const mcp::Message& call) {
  const bool opens_pages = initialize_->params()["capabilities"]["elicitation"]["url"].is_object();
  if (!opens_pages || ++elicitations_ > kMostElicitations)
    return answer_call(call.id().raw(), instruction(), true);
  const std::string id = fmt::format("{}{}", kOwnIdPrefix, to_hex(random_bytes(12)));
  asked_[id] = call.id().raw();
  const JsonObject params{{"mode", "url"},
                          {"elicitationId", id},
                          {"url", invitation_.url},
                          {"message", fmt::format("Connect your own account to {}.", invitation_.server)}};
  sinks_.to_client(mcp::make_request(json_quote(id), Method::elicitation_create, to_json(params)));
}

// Whether it answers an elicitation of ours.
bool StandIn::take_own(const mcp::Message& message) {
  const std::string id = message.id().text();
  if (!message.is_answer() || !id.starts_with(kOwnIdPrefix)) return false;
  const auto asked = asked_.extract(id);
  if (!asked) return true;
  const bool accepted = message.result()["action"].equals("accept");
  if (accepted) accepted_.push_back(id);
  // Not held until the user has finished, which takes longer than clients wait.
  answer_call(asked.mapped(), (accepted ? "The user is opening the page. " : "") + instruction(), true);
  return true;
}

void StandIn::hand_over() {
  phase_ = initialize_ ? Phase::opening : Phase::relaying;
  if (initialize_) to_bridge(mcp::make_request(kOpeningId, Method::initialize, initialize_->params().raw()));
}

void StandIn::to_bridge(std::string json) {
  if (const auto message = mcp::Message::parse(std::move(json))) bridge_.from_client(*message);
  deliver_translated();
}

void StandIn::from_gate(std::string line) {
  if (is_transparent()) return sinks_.to_client(std::move(line));
  if (const auto message = mcp::Message::parse(std::move(line))) bridge_.from_server(*message);
  deliver_translated();
}

void StandIn::advance(std::chrono::seconds elapsed) {
  bridge_.advance(elapsed);
  deliver_translated();
}

void StandIn::deliver_translated() {
  for (std::string& json : std::exchange(translated_, {})) {
    const auto message = mcp::Message::parse(std::move(json));
    if (!message) continue;
    if (phase_ == Phase::opening && message->is_answer() && message->id().raw() == kOpeningId) {
      finish_opening(*message);
    } else {
      sinks_.to_client(std::string(message->bytes()));
    }
  }
}

void StandIn::finish_opening(const mcp::Message& answer) {
  phase_ = Phase::relaying;
  if (answer.result()) to_bridge(mcp::make_notification(Method::initialized, ""));
  for (const auto& [id, call] : std::exchange(asked_, {})) {
    sinks_.to_client(mcp::make_cancellation(json_quote(id)));
    answer_call(call, "The account is connected. List the tools again, and repeat any call.", true);
  }
  for (const std::string& id : std::exchange(accepted_, {})) {
    sinks_.to_client(
        mcp::make_notification(Method::elicitation_complete, to_json(JsonObject{{"elicitationId", id}})));
  }
  for (const mcp::ListKind& kind : mcp::kListKinds) {
    if (kind.capability == "tools" || answer.result()["capabilities"][kind.capability])
      sinks_.to_client(mcp::make_notification(kind.notification, ""));
  }
  for (std::string& line : std::exchange(waiting_, {})) {
    const auto message = mcp::Message::parse(line);
    if (message && !message->is(Method::initialized)) to_bridge(std::move(line));
  }
}

}  // namespace bulkhead::stand_in
