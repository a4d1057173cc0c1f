#include "confined/front/server_link.h"

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

#include "model/mcp/handshake.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kReopenId = "bulkhead-reopen";
constexpr size_t kLongestKeptReason = 4096;

Refusal link_failure(std::string reason) { return {200, mcp::error_code::kInternal, std::move(reason)}; }

}  // namespace

ServerLink::ServerLink(LinkServices& services, Options options, Handlers handlers)
    : services_(services),
      options_(std::move(options)),
      handlers_(std::move(handlers)),
      metrics_(services.metrics.servers[options_.server]) {}

void ServerLink::request(int64_t id, mcp::MethodInfo method, std::string json) {
  last_needed_ = last_used_ = Clock::now();
  if (method == mcp::Method::subscriptions_listen) listens_[id] = {json};
  if (state_ == State::running) {
    if (!listens_.contains(id)) open_.insert(id);
    return gate_->send(std::move(json));
  }
  queued_bytes_ += json.size();
  queued_.push_back({id, method, std::move(json)});
  wake();
}

void ServerLink::listen(int64_t id, std::string json, bool needs_sandbox) {
  listens_[id] = {.json = json, .is_acknowledged = true, .needs_sandbox = needs_sandbox};
  if (state_ == State::running) return gate_->send(std::move(json));
  if (needs_sandbox) wake();
}

void ServerLink::cancel(int64_t id) {
  const bool was_open = listens_.erase(id) + open_.erase(id) > 0;
  if (const auto unsent = std::ranges::find(queued_, id, &Queued::id); unsent != queued_.end()) {
    queued_bytes_ -= unsent->json.size();
    queued_.erase(unsent);
    if (queued_.empty() && state_ == State::waiting) drop_sandbox();
  } else if (was_open && state_ == State::running) {
    gate_->send(mcp::make_cancellation(std::to_string(id)));
  }
}

void ServerLink::tell(mcp::MethodInfo method, std::string json) {
  const bool is_answer = method.traits == 0;
  if (method == mcp::Method::initialized) {
    client_is_ready_ = true;
    if (state_ == State::running && !is_greeted_) greet(std::move(json));
  } else if (state_ == State::running || (state_ == State::opening && is_answer)) {
    gate_->send(std::move(json));
  }
}

void ServerLink::wake() {
  if (state_ != State::stopped) return;
  state_ = State::waiting;
  services_.slots.ask(*this);
}

void ServerLink::start_if_free() {
  if (state_ == State::stopped && services_.slots.is_free_for(*this)) wake();
}

Result<> ServerLink::launch() {
  // A gate that has been dropped may still be in the middle of a callback.
  const auto identity = std::make_shared<GateLink*>();
  const auto is_current = [this, identity] { return gate_.get() == *identity; };
  const auto gate = std::make_shared<GateLink>(
      services_.loop, options_.era, std::chrono::seconds(services_.limits.state_seconds),
      GateLink::Handlers{.launch = [this] { return services_.launcher(options_.server, options_.user); },
                         .on_message =
                             [this, is_current](const mcp::Message& message) {
                               if (is_current()) on_gate_message(message);
                             },
                         .on_closed =
                             [this, is_current] {
                               if (is_current()) on_closed();
                             }});
  *identity = gate.get();
  TRY(gate->open());
  gate_ = gate;
  ++sandbox_number_;
  gate_->pause_reading(is_paused_);
  ++metrics_.launches;
  ++metrics_.sandboxes;
  return {};
}

void ServerLink::on_granted() {
  last_needed_ = last_used_ = Clock::now();
  is_greeted_ = has_worked_ = false;

  if (const auto launched = launch(); !launched)
    return stop({503, mcp::error_code::kInternal, launched.error().message});
  if (options_.era == mcp::Era::legacy) return open_session();

  state_ = State::running;
  const bool announces = take_announcement();
  Strings renewed;
  for (const auto& [id, listen] : listens_) {
    if (listen.is_acknowledged) renewed.push_back(listen.json);
  }
  for (const std::string& json : renewed) {
    if (gate_) gate_->send(json);
    const auto listen = mcp::Message::parse(json);
    if (!announces || !listen) continue;
    const mcp::Members meta = {{mcp::meta_key::kSubscription, std::string(listen->id().raw())}};
    for (const mcp::ListKind& kind : mcp::kListKinds) {
      if (!listen->params()["notifications"][kind.filter].is_true()) continue;
      handlers_.on_message(*mcp::Message::parse(
          mcp::make_notification(kind.notification, mcp::make_object({{"_meta", mcp::make_object(meta)}}))));
    }
  }
  send_queued();
}

void ServerLink::open_session() {
  state_ = State::opening;
  if (!queued_.empty() && queued_.front().method == mcp::Method::initialize) {
    Queued first = std::move(queued_.front());
    queued_.pop_front();
    queued_bytes_ -= first.json.size();
    opening_id_ = first.id;
    open_.insert(first.id);
    return gate_->send(std::move(first.json));
  }
  opening_id_ = 0;
  client_is_ready_ = true;
  const auto opening =
      mcp::Message::parse(mcp::make_initialize(json_quote(kReopenId), handlers_.setup().initialize_params));
  if (!opening) return stop(link_failure("bulkhead: the session was not initialised"));
  // It counts its hops from the request that caused it, or a loop of gateways would never end.
  json::Splices splices;
  if (!queued_.empty()) {
    if (const auto cause = mcp::Message::parse(queued_.front().json))
      mcp::set_meta(splices, *opening, mcp::trace_members(*cause));
  }
  gate_->send(splices.apply(opening->root()));
}

void ServerLink::on_opened(const mcp::Message& answer) {
  if (!answer.result()) {
    const std::string reason = answer.error()["message"].text();
    services_.slots.note_failure(*this, reason.size() > kLongestKeptReason ? visible(reason, 1024) : reason);
    return stop({}, &answer);
  }
  state_ = State::running;
  const bool announces = take_announcement();
  if (client_is_ready_) greet(mcp::make_initialized());
  if (open_.erase(opening_id_) > 0) handlers_.on_message(answer);
  if (announces) announce_changes(answer.result()["capabilities"]);
  send_queued();
}

// If the server refuses one of these now, there is no request whose answer could say so.
void ServerLink::greet(std::string initialized) {
  is_greeted_ = true;
  const std::shared_ptr<GateLink> gate = gate_;
  gate->send(std::move(initialized));
  size_t count = 0;
  for (const auto& [uri, request] : handlers_.setup().requests) {
    const std::string id = json_quote(fmt::format("{}-{}", kReopenId, ++count));
    gate->send(mcp::make_request(id, request.method, request.params));
  }
}

void ServerLink::send_queued() {
  while (state_ == State::running && !queued_.empty()) {
    Queued next = std::move(queued_.front());
    queued_.pop_front();
    queued_bytes_ -= next.json.size();
    if (!listens_.contains(next.id)) open_.insert(next.id);
    gate_->send(std::move(next.json));
  }
}

// A new sandbox may run a newer server. A client answers that news by listing, and where sandboxes are scarce
// that can start yet another one, which must not be news again.
bool ServerLink::take_announcement() {
  if (!std::exchange(options_.has_run, true)) return false;
  const auto now = Clock::now();
  const bool is_for_listing = !queued_.empty() && queued_.front().method.has(mcp::Trait::describes_peer);
  if (is_for_listing && last_announced_ && now - *last_announced_ < std::chrono::minutes(5)) return false;
  last_announced_ = now;
  return true;
}

void ServerLink::announce_changes(json::Value capabilities) {
  for (const mcp::ListKind& kind : mcp::kListKinds) {
    if (capabilities[kind.capability])
      handlers_.on_message(*mcp::Message::parse(mcp::make_notification(kind.notification, "")));
  }
}

void ServerLink::on_gate_message(const mcp::Message& message) {
  if (message.is_answer()) return on_answer(message);
  const json::Value params = message.params();
  if (message.is(mcp::Method::subscriptions_acknowledged)) {
    const auto listen = listens_.find(params["_meta"][mcp::meta_key::kSubscription].integer().value_or(0));
    if (listen == listens_.end() || std::exchange(listen->second.is_acknowledged, true)) return;
  } else if (message.is(mcp::Method::cancelled) && options_.era == mcp::Era::modern) {
    if (listens_.erase(params["requestId"].integer().value_or(0)) == 0) return;
  }
  handlers_.on_message(message);
}

void ServerLink::on_answer(const mcp::Message& answer) {
  const int64_t id = answer.id().integer().value_or(0);
  last_needed_ = last_used_ = Clock::now();
  if (state_ == State::opening) {
    if (opening_id_ != 0 ? id == opening_id_ : answer.id().equals(kReopenId)) on_opened(answer);
    return;
  }
  if (const auto listen = listens_.find(id); listen != listens_.end()) {
    // That is how a gate answers every open request when its server has died. The next sandbox takes it over.
    if (listen->second.is_acknowledged && answer.error()["code"].integer() == mcp::error_code::kInternal)
      return;
    listens_.erase(listen);
  } else if (open_.erase(id) == 0) {
    return;
  }
  if (!has_worked_ && answer.result()) {
    has_worked_ = true;
    services_.slots.note_success(*this);
  }
  handlers_.on_message(answer);
}

void ServerLink::on_closed() {
  std::string reason = has_worked_ ? "" : gate_->last_error();
  if (reason.empty()) {
    reason = fmt::format("bulkhead: the server {} stopped, or could not start; its operator can see why",
                         options_.server);
  }
  if (!has_worked_) services_.slots.note_failure(*this, reason);
  if (has_worked_) reason += ". The request may have run, so it was not sent again";
  stop(link_failure(std::move(reason)));
}

void ServerLink::on_evicted() {
  if (gate_ && open_.empty()) services_.slots.await_exit(gate_->close());
  stop(
      link_failure("bulkhead: the sandbox was stopped to make room for another. The request may have run, "
                   "so it was not sent again"));
}

// Every request fails: with `error` if there is one, and otherwise for `why`.
void ServerLink::stop(const Refusal& why, const mcp::Message* error) {
  std::set<int64_t> failed = std::exchange(open_, {});
  for (const Queued& unsent : std::exchange(queued_, {})) failed.insert(unsent.id);
  queued_bytes_ = 0;
  std::erase_if(listens_, [&](const auto& one) {
    if (!one.second.is_acknowledged) failed.insert(one.first);
    return !one.second.is_acknowledged;
  });
  const bool had_sandbox = has_sandbox();
  drop_sandbox();
  if (had_sandbox) handlers_.on_stopped();
  for (const int64_t id : failed) {
    if (error == nullptr) {
      handlers_.on_failure(id, why);
    } else if (const auto answer = mcp::Message::parse(mcp::with_id(*error, std::to_string(id)))) {
      handlers_.on_message(*answer);
    }
  }
}

void ServerLink::drop_sandbox() {
  if (std::exchange(state_, State::stopped) != State::stopped) services_.slots.leave(*this);
  if (!gate_) return;
  --metrics_.sandboxes;
  gate_->close();
  services_.loop.defer([dropped = std::move(gate_)] {});
}

void ServerLink::close() {
  open_.clear();
  queued_.clear();
  queued_bytes_ = 0;
  listens_.clear();
  drop_sandbox();
}

void ServerLink::pause_reading(bool paused) {
  is_paused_ = paused;
  if (gate_) gate_->pause_reading(paused);
}

SandboxUse ServerLink::held_for() const {
  return std::max(handlers_.held_for(), listens_.empty() ? SandboxUse::idle : SandboxUse::listening);
}

SandboxUse ServerLink::use() const {
  const bool is_opening_listen =
      std::ranges::any_of(listens_, [](const auto& one) { return !one.second.is_acknowledged; });
  if (open_.empty() && queued_.empty() && !is_opening_listen) return held_for();
  return handlers_.has_caller() ? SandboxUse::busy : SandboxUse::awaited;
}

void ServerLink::tick() {
  if (std::ranges::any_of(listens_, [](const auto& one) { return one.second.needs_sandbox; }))
    start_if_free();
  if (!gate_) return;
  const auto now = Clock::now();
  if (held_for() != SandboxUse::idle || use() == SandboxUse::busy) last_needed_ = now;
  if (now - last_needed_ <= std::chrono::seconds(services_.limits.idle_seconds))
    return gate_->advance(std::chrono::seconds(1));
  stop(link_failure("bulkhead: the sandbox was stopped, since no client had waited for it for a long time"));
}

}  // namespace bulkhead::serve
