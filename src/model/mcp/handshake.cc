#include "model/mcp/handshake.h"

#include <utility>

namespace bulkhead::mcp {
namespace {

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

std::string initialize_params(const ClientDescription& client, std::string_view version,
                              const Members& more) {
  Members params = {{"protocolVersion", json_quote(version)},
                    {"capabilities", client.capabilities},
                    {"clientInfo", client.info}};
  params.insert(params.end(), more.begin(), more.end());
  return make_object(params);
}

Members modern_meta(const ClientDescription& client) {
  Members meta = {{meta_key::kVersion, json_quote(kModernVersion)},
                  {meta_key::kCapabilities, client.capabilities}};
  if (!client.info.empty()) meta.emplace_back(meta_key::kClientInfo, client.info);
  return meta;
}

std::string discover_params(const ClientDescription& client, const Members& more_meta) {
  Members meta = modern_meta(client);
  meta.insert(meta.end(), more_meta.begin(), more_meta.end());
  return make_object({{"_meta", make_object(meta)}});
}

std::string make_initialize(std::string_view id, std::string_view params) {
  return make_request(id, Method::initialize, params);
}

std::string make_discover(std::string_view id, std::string_view params) {
  return make_request(id, Method::server_discover, params);
}

std::string make_initialized(std::string_view params) {
  return make_notification(Method::initialized, params);
}

Handshake::Step Handshake::start() {
  return first_ == Era::modern ? enter(Phase::discovering, Step::send_discover)
                               : enter(Phase::initializing, Step::send_initialize);
}

Handshake::Step Handshake::on_initialize_answer(const Message& answer) {
  if (phase_ != Phase::initializing) return Step::keep_waiting;
  if (fallback_ == Fallback::on_refusal && is_own_refusal(answer)) {
    const bool restarts = first_ == Era::modern && std::exchange(may_restart_, false);
    return restarts ? enter(Phase::restarting, Step::restart_server) : enter(Phase::idle, Step::failed);
  }
  return answer.kind() == Message::Kind::error ? after_failed_initialize()
                                               : enter(Phase::open, Step::opened_legacy);
}

Handshake::Step Handshake::on_discover_answer(const Message& answer) {
  const bool strict = fallback_ == Fallback::on_refusal;
  const bool modern = strict ? offers_modern_version(answer) : answer.kind() == Message::Kind::result;
  // A server that was merely slow has been sent `initialize` too, and its answer to that decides.
  if (phase_ == Phase::initializing) discovered_late_ = modern;
  if (phase_ != Phase::discovering) return Step::keep_waiting;
  if (strict && is_own_refusal(answer)) return enter(Phase::idle, Step::failed);
  return modern ? enter(Phase::open, Step::opened_modern) : after_failed_discover();
}

Handshake::Step Handshake::on_silence() {
  // A legacy server may ignore a method that it does not know, but no server ignores `initialize`.
  if (phase_ == Phase::discovering) return after_failed_discover();
  if (phase_ == Phase::initializing && fallback_ == Fallback::on_any_failure)
    return after_failed_initialize();
  return Step::keep_waiting;
}

Handshake::Step Handshake::after_failed_initialize() {
  if (first_ == Era::legacy) return enter(Phase::discovering, Step::send_discover);
  return discovered_late_ ? enter(Phase::open, Step::opened_modern) : enter(Phase::idle, Step::failed);
}

Handshake::Step Handshake::after_failed_discover() {
  return first_ == Era::modern ? enter(Phase::initializing, Step::send_initialize)
                               : enter(Phase::idle, Step::failed_as_first);
}

}  // namespace bulkhead::mcp
