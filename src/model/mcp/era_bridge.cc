#include "model/mcp/era_bridge.h"

#include <initializer_list>
#include <utility>

#include "model/mcp/legacy_client_translator.h"
#include "model/mcp/modern_client_translator.h"

namespace bulkhead::mcp {
namespace {

constexpr std::string_view kDiscoverId = "bulkhead-discover";
constexpr std::string_view kInitializeId = "bulkhead-initialize";
constexpr auto kProbeSilence = std::chrono::seconds(5);

std::string info_or_unknown(json::Value modern, json::Value legacy) {
  const json::Value info = modern.is_object() ? modern : legacy;
  return std::string(info.is_object() ? info.raw() : R"({"name":"unknown","version":"0"})");
}

std::string only_members(json::Value object, std::initializer_list<std::string_view> keys) {
  Members kept;
  for (const std::string_view key : keys) {
    if (object[key].is_object()) kept.emplace_back(key, object[key].raw());
  }
  return make_object(kept);
}

// bulkhead's own error says that the server was never heard, so it tells nothing of the era.
bool is_own_refusal(const Message& answer) {
  return answer.error()["code"].integer() == error_code::kRefused;
}

bool offers_modern_version(const Message& answer) {
  for (const json::Value version : answer.result()["supportedVersions"]) {
    if (version.equals(kModernVersion)) return true;
  }
  return false;
}

}  // namespace

ClientDescription describe_client(const Message& request) {
  const json::Value params = request.params();
  const json::Value meta = params["_meta"];
  const json::Value capabilities =
      request.method() == "initialize" ? params["capabilities"] : meta[meta_key::kCapabilities];
  return {info_or_unknown(meta[meta_key::kClientInfo], params["clientInfo"]),
          only_members(capabilities, {"elicitation", "sampling", "roots"})};
}

ServerDescription describe_server(json::Value result) {
  return {info_or_unknown(result["_meta"][meta_key::kServerInfo], result["serverInfo"]),
          only_members(result["capabilities"], {"tools", "prompts", "resources", "completions", "logging"}),
          std::string(result["instructions"].is_string() ? result["instructions"].raw() : "")};
}

EraBridge::EraBridge(Era client, BridgeSinks sinks, std::chrono::seconds input_time)
    : client_(client), sinks_(std::move(sinks)), input_time_(input_time) {}

void EraBridge::from_client(const Message& message) {
  if (translator_) return translator_->from_client(message);
  const bool opens = message.is_request() && (client_ == Era::modern || message.method() == "initialize");
  if (phase_ == Phase::ready || message.is_answer() || (phase_ == Phase::unknown && !opens)) {
    return sinks_.to_server(std::string(message.bytes()));
  }
  auto copy = Message::parse(std::string(message.bytes()));
  if (!copy) return;
  waiting_.push_back(*std::move(copy));
  if (phase_ != Phase::unknown) return;
  client_ == Era::modern ? discover() : initialize();
}

void EraBridge::from_server(const Message& message) {
  if (translator_) return translator_->from_server(message);
  if (phase_ != Phase::ready && message.is_answer()) {
    if (message.id().equals(kDiscoverId)) return on_discovered(message);
    if (message.id().equals(kInitializeId)) return on_initialized(message);
  }
  if (phase_ == Phase::ready || client_ == Era::legacy) return sinks_.to_client(std::string(message.bytes()));
  if (message.is_request()) sinks_.to_server(answer_without_client(message));
}

void EraBridge::advance(std::chrono::seconds elapsed) {
  if (translator_) translator_->advance(elapsed);
  silence_ += elapsed;
  if (phase_ != Phase::discovering || silence_ < kProbeSilence) return;
  if (refusal_) return give_up(*refusal_);
  initialize();
}

void EraBridge::discover() {
  phase_ = Phase::discovering;
  silence_ = {};
  Members meta = modern_meta(describe_client(first()));
  for (auto& member : trace_members(first())) meta.push_back(std::move(member));
  sinks_.to_server(
      make_request(json_quote(kDiscoverId), "server/discover", make_object({{"_meta", make_object(meta)}})));
}

void EraBridge::initialize() {
  phase_ = Phase::initializing;
  if (client_ == Era::legacy) return sinks_.to_server(with_id(first(), json_quote(kInitializeId)));
  const ClientDescription client = describe_client(first());
  sinks_.to_server(make_request(json_quote(kInitializeId), "initialize",
                                make_object({{"protocolVersion", json_quote(kLastLegacyVersion)},
                                             {"capabilities", client.capabilities},
                                             {"clientInfo", client.info},
                                             {"_meta", make_object(trace_members(first()))}})));
}

void EraBridge::on_discovered(const Message& answer) {
  const bool modern = offers_modern_version(answer);
  // A server that was merely slow has been sent `initialize` too, and its answer to that decides.
  if (phase_ == Phase::initializing) discovered_late_ = modern;
  if (phase_ != Phase::discovering) return;
  if (is_own_refusal(answer)) return give_up(answer);
  if (client_ == Era::modern) return modern ? settle(nullptr) : initialize();
  if (!modern) return give_up(*refusal_);
  settle(std::make_unique<LegacyClientTranslator>(sinks_, describe_server(answer.result())));
}

void EraBridge::on_initialized(const Message& answer) {
  if (phase_ != Phase::initializing) return;
  if (is_own_refusal(answer)) {
    if (client_ == Era::legacy || !std::exchange(may_restart_, false)) return give_up(answer);
    phase_ = Phase::restarting;
    return;
  }
  if (answer.kind() == Message::Kind::error) {
    if (client_ == Era::modern) return discovered_late_ ? settle(nullptr) : give_up(answer);
    refusal_ = *Message::parse(std::string(answer.bytes()));
    return discover();
  }
  if (client_ == Era::modern) {
    sinks_.to_server(make_notification("notifications/initialized", ""));
    return settle(
        std::make_unique<ModernClientTranslator>(sinks_, describe_server(answer.result()), input_time_));
  }
  sinks_.to_client(with_id(answer, std::string(first().id().raw())));
  waiting_.erase(waiting_.begin());
  settle(nullptr);
}

void EraBridge::settle(std::unique_ptr<Translator> translator) {
  phase_ = Phase::ready;
  translator_ = std::move(translator);
  for (const Message& message : std::exchange(waiting_, {})) from_client(message);
}

void EraBridge::give_up(const Message& error) {
  phase_ = Phase::unknown;
  for (const Message& message : std::exchange(waiting_, {})) {
    if (message.is_request()) sinks_.to_client(with_id(error, std::string(message.id().raw())));
  }
}

}  // namespace bulkhead::mcp
