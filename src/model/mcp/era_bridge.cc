#include "model/mcp/era_bridge.h"

#include <initializer_list>
#include <utility>

#include "model/mcp/legacy_client_translator.h"
#include "model/mcp/modern_client_translator.h"

namespace bulkhead::mcp {
namespace {

constexpr std::string_view kDiscoverId = "bulkhead-discover";
constexpr std::string_view kInitializeId = "bulkhead-initialize";
constexpr auto kDiscoverPatience = std::chrono::seconds(5);

std::string info_or_unknown(json::Value modern, json::Value legacy) {
  const json::Value info = modern.is_object() ? modern : legacy;
  return std::string(info.is_object() ? info.raw() : R"({"name":"unknown","version":"0"})");
}

// The capabilities under `keys`, and the extensions, such as MCP Apps. Tasks differ between the eras, so that
// extension is there only with `translates_tasks`.
std::string crossing_capabilities(json::Value capabilities, std::initializer_list<std::string_view> keys,
                                  bool translates_tasks) {
  Members kept;
  for (const std::string_view key : keys) {
    if (capabilities[key].is_object()) kept.emplace_back(key, capabilities[key].raw());
  }
  Strings extensions;
  const json::Value declared = capabilities["extensions"];
  for (const json::Value extension : declared.is_object() ? declared : json::Value()) {
    if (!extension.key().equals(TaskTranslator::kExtension))
      extensions.push_back(fmt::format("{}:{}", extension.key().raw(), extension.raw()));
  }
  if (translates_tasks) extensions.push_back(json_quote(TaskTranslator::kExtension) + ":{}");
  if (!extensions.empty()) kept.emplace_back("extensions", fmt::format("{{{}}}", join(extensions, ",")));
  return make_object(kept);
}

}  // namespace

ClientDescription describe_client(const Message& request) {
  const json::Value params = request.params();
  const json::Value meta = params["_meta"];
  const json::Value capabilities =
      request.is(Method::initialize) ? params["capabilities"] : meta[meta_key::kCapabilities];
  return {info_or_unknown(meta[meta_key::kClientInfo], params["clientInfo"]),
          crossing_capabilities(capabilities, {"elicitation", "sampling", "roots"}, false)};
}

ServerDescription describe_server(json::Value result) {
  return {info_or_unknown(result["_meta"][meta_key::kServerInfo], result["serverInfo"]),
          crossing_capabilities(result["capabilities"],
                                {"tools", "prompts", "resources", "completions", "logging"},
                                result["capabilities"]["tasks"]["requests"]["tools"]["call"].is_object()),
          std::string(result["instructions"].is_string() ? result["instructions"].raw() : "")};
}

EraBridge::EraBridge(Era client, BridgeSinks sinks, std::chrono::seconds input_time)
    : client_(client), sinks_(std::move(sinks)), input_time_(input_time), handshake_(client) {}

void EraBridge::from_client(const Message& message) {
  if (translator_) return translator_->from_client(message);
  const bool opens = message.is_request() && (client_ == Era::modern || message.is(Method::initialize));
  if (handshake_.is_open() || message.is_answer() || (handshake_.is_idle() && !opens)) {
    return sinks_.to_server(std::string(message.bytes()));
  }
  auto copy = Message::parse(std::string(message.bytes()));
  if (!copy) return;
  waiting_.push_back(*std::move(copy));
  if (handshake_.is_idle()) take_step(handshake_.start(), nullptr);
}

void EraBridge::from_server(const Message& message) {
  if (translator_) return translator_->from_server(message);
  if (!handshake_.is_open() && message.is_answer()) {
    if (message.id().equals(kDiscoverId)) return take_step(handshake_.on_discover_answer(message), &message);
    if (message.id().equals(kInitializeId))
      return take_step(handshake_.on_initialize_answer(message), &message);
  }
  if (handshake_.is_open() || client_ == Era::legacy) return sinks_.to_client(std::string(message.bytes()));
  if (message.is_request()) sinks_.to_server(answer_without_client(message));
}

void EraBridge::advance(std::chrono::seconds elapsed) {
  if (translator_) translator_->advance(elapsed);
  silence_ += elapsed;
  if (silence_ >= kDiscoverPatience) take_step(handshake_.on_silence(), nullptr);
}

// `answer` is the one that led to the step, if any did.
void EraBridge::take_step(Handshake::Step step, const Message* answer) {
  using enum Handshake::Step;
  if (step == send_initialize) return request_initialize();
  if (step == failed_as_first) return give_up(*refusal_);
  if (step == send_discover) {
    if (answer != nullptr) refusal_ = *Message::parse(std::string(answer->bytes()));
    silence_ = {};
    return sinks_.to_server(make_discover(json_quote(kDiscoverId),
                                          discover_params(describe_client(first()), trace_members(first()))));
  }
  if (answer == nullptr) return;
  if (step == failed) return give_up(*answer);
  if (step == opened_legacy) return open_legacy(*answer);
  if (step != opened_modern) return;
  if (client_ == Era::modern) return release_waiting(nullptr);
  release_waiting(std::make_unique<LegacyClientTranslator>(sinks_, describe_server(answer->result())));
}

void EraBridge::request_initialize() {
  const std::string id = json_quote(kInitializeId);
  if (client_ == Era::legacy) return sinks_.to_server(with_id(first(), id));
  const Members trace = {{"_meta", make_object(trace_members(first()))}};
  sinks_.to_server(
      make_initialize(id, initialize_params(describe_client(first()), kLastLegacyVersion, trace)));
}

void EraBridge::open_legacy(const Message& answer) {
  if (client_ == Era::modern) {
    sinks_.to_server(make_initialized());
    return release_waiting(
        std::make_unique<ModernClientTranslator>(sinks_, describe_server(answer.result()), input_time_));
  }
  sinks_.to_client(with_id(answer, std::string(first().id().raw())));
  waiting_.erase(waiting_.begin());
  release_waiting(nullptr);
}

void EraBridge::release_waiting(std::unique_ptr<Translator> translator) {
  translator_ = std::move(translator);
  for (const Message& message : std::exchange(waiting_, {})) from_client(message);
}

void EraBridge::give_up(const Message& error) {
  for (const Message& message : std::exchange(waiting_, {})) {
    if (message.is_request()) sinks_.to_client(with_id(error, std::string(message.id().raw())));
  }
}

}  // namespace bulkhead::mcp
