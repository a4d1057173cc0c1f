// A backend's life, and the way from the client to the servers. The way back is in backend_replies.cc.
#include "confined/front/backend.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>
#include <vector>

#include "confined/front/trace.h"
#include "confined/front/used_ids.h"
#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

namespace code = mcp::error_code;

constexpr size_t kLargestGateBacklog = 16 << 20;
constexpr size_t kMostHeldForClient = 16 << 20;
constexpr size_t kCostOfHolding = 256;
constexpr size_t kLargestSetup = 512 << 10;

std::string graceful_end(const mcp::Message& listen) {
  const std::string_view id = listen.id().raw();
  return mcp::make_result(id, fmt::format(R"({{"resultType":"complete","_meta":{{"{}":{}}}}})",
                                          mcp::meta_key::kSubscription, id));
}

}  // namespace

Backend::Backend(BackendServices& services, Owner owner, std::shared_ptr<UserRecords> records)
    : services_(services),
      owner_(std::move(owner)),
      scope_(scope_of(owner_.server, owner_.session)),
      records_(std::move(records)),
      handles_(limits_, *records_, scope_) {}

void Backend::resume(SessionRecord record, std::shared_ptr<const Admission> admission) {
  record_ = std::move(record);
  was_resumed_ = true;
  streams_.open(record_.version, std::move(admission));
}

// A session's expiry is put a tenth further off than it need be, so that the usual call writes no record.
void Backend::note_use() {
  last_used_ = Clock::now();
  if (!legacy()) return;
  const auto lifetime = static_cast<int64_t>(limits_.session_seconds);
  const int64_t least = unix_seconds() + lifetime;
  if (record_.expires >= least) return;
  record_.expires = least + (lifetime / 10);
  if (!record_.version.empty()) record_.store(*records_, scope_);
  UsedIds(*records_, scope_).renew(record_.expires);
}

std::shared_ptr<ReplyStream> Backend::make_stream(http::Reply reply,
                                                  std::shared_ptr<const Admission> admission,
                                                  Strings request_ids, http::Headers headers) const {
  return streams_.make(std::move(reply), std::move(admission), std::move(request_ids), std::move(headers));
}

ServerLink& Backend::link(const std::string& server) {
  if (const auto known = links_.find(server); known != links_.end()) return known->second;
  const ServerLink::Options options{owner_.user, server, legacy() ? mcp::Era::legacy : mcp::Era::modern,
                                    was_resumed_};
  ServerLink::Handlers handlers{
      .on_message = [this, server](const mcp::Message& message) { on_message(server, message); },
      .on_failure = [this](int64_t id, const Refusal& why) { on_failure(id, why); },
      .on_stopped = [this, server] { on_stopped(server); },
      .setup = [this] { return record_.setup; },
      .has_caller = [this, server] { return open_.has_caller(server); },
      .held_for = [this, server] { return held_for(server); }};
  return links_.try_emplace(server, services_.links, options, std::move(handlers)).first->second;
}

SandboxUse Backend::held_for(const std::string& server) const {
  if (handles_.awaits_client(server, unix_seconds())) return SandboxUse::awaited;
  return streams_.is_listening() ? SandboxUse::listening : SandboxUse::idle;
}

// `step` runs in its turn, unless the backend has ended. While much is held for the client, the gates wait.
void Backend::after_storing(size_t& held, size_t bytes, AfterStoring step) {
  if (records_->is_stored()) return step({});
  const auto apply_back_pressure = [this] {
    const bool pauses = held_for_client_ > kMostHeldForClient;
    if (std::exchange(is_paused_, pauses) == pauses) return;
    for (auto& [server, link] : links_) link.pause_reading(pauses);
  };
  held += bytes + kCostOfHolding;
  apply_back_pressure();
  records_->when_stored([weak = weak_from_this(), &held, bytes, apply_back_pressure,
                         step = std::move(step)](const Result<>& stored) {
    const auto self = weak.lock();
    if (!self || self->ended_) return;
    held -= bytes + kCostOfHolding;
    apply_back_pressure();
    step(stored);
  });
}

Checked<> Backend::check_room() const {
  size_t backlog = held_for_gates_;
  for (const auto& [server, link] : links_) backlog += link.backlog();
  if (backlog <= kLargestGateBacklog) return {};
  return refusal(503, code::kRefused, "the server is not keeping up with its input", "serve.backlog");
}

Checked<> Backend::check_request(const mcp::Message& request, const http::Headers& headers) const {
  if (ended_) return refusal(404, code::kRefused, "the session has ended");
  if (legacy() && version().empty() && !request.is(mcp::Method::initialize))
    return refusal(400, code::kInvalidRequest, "the session has not been initialised");
  if (open_.all().size() >= limits_.open_requests)
    return refusal(429, code::kRefused, "too many requests are open", "serve.limits.open_requests");
  const bool is_kept = request.is(mcp::Method::initialize) || request.is(mcp::Method::resources_subscribe) ||
                       request.is(mcp::Method::logging_set_level);
  if (is_kept && record_.setup.size() + request.params().raw().size() > kLargestSetup) {
    return refusal(
        200, code::kRefused,
        "a session's initialize and subscriptions may take 512 KiB together; unsubscribe from some",
        "serve.session");
  }
  if (auto room = check_room(); !room) return room;
  return mirrored_.check(request, headers);
}

Checked<> Backend::use_id(json::Value id) {
  if (!legacy() || !services_.settings.unique_request_ids) return {};
  const auto outcome = UsedIds(*records_, scope_).add(id, record_.expires);
  if (outcome == UsedIds::Outcome::added) return {};
  if (outcome == UsedIds::Outcome::used_before)
    return refusal(400, code::kInvalidRequest, "this request id was used before in the session",
                   "serve.replay");
  erase("the session has used too many request ids");
  return refusal(404, code::kRefused, "the session has used too many request ids; send initialize again",
                 "serve.session");
}

Checked<> Backend::request(mcp::Message& request, Need need, const http::Headers& headers,
                           const std::shared_ptr<ReplyStream>& stream) {
  if (auto checked = check_request(request, headers); !checked) return checked;
  note_use();
  const auto hop = next_hop(request, headers, limits_.hops);
  if (!hop) return refusal(508, code::kRefused, hop.error().message, "serve.limits.hops");
  if (auto used = use_id(request.id()); !used) return used;
  json::Splices splices;
  auto restored = handles_.restore(request, stream->admission().permit, unix_seconds(), splices);
  if (!restored) return refusal(200, code::kInvalidParams, restored.error().message, "serve.handle");
  if (restored->task) need = *restored->task;

  const int64_t id = next_id_++;
  splices.replace(request.id(), std::to_string(id));
  splices.replace(request.params()["_meta"][mcp::meta_key::kProgressToken], std::to_string(id));
  mcp::set_meta(splices, request, *hop);
  std::string json = splices.apply(request.root());

  if (legacy()) {
    stream->add_need(request.is(mcp::Method::tasks_list) ? Need{Need::Kind::everything} : need);
  } else {
    // In the modern era, a client cancels a request by closing its connection.
    stream->reply().on_gone([weak = weak_from_this(), id] {
      if (const auto self = weak.lock()) self->cancel(id);
    });
  }
  open_.add(id, {std::move(request), stream, std::move(need), owner_.server}, legacy());
  const size_t bytes = json.size();
  after_storing(
      held_for_gates_, bytes,
      [this, id, json = std::move(json), used = *std::move(restored)](const Result<>& stored) mutable {
        if (stored) return dispatch(id, std::move(json));
        handles_.put_back(used);
        on_failure(id, {200, code::kInternal,
                        fmt::format("bulkhead: the request was not sent: {}", stored.error().message)});
      });
  return {};
}

void Backend::dispatch(int64_t id, std::string json) {
  const OpenRequest* open = open_.find(id);
  if (open == nullptr) return;  // It was cancelled meanwhile.
  link(open->server).request(id, open->request.method_info(), std::move(json));
}

// With no `server`, it is for all.
void Backend::tell(std::string server, mcp::MethodInfo method, std::string json) {
  const size_t bytes = json.size();
  after_storing(held_for_gates_, bytes,
                [this, server = std::move(server), method, json = std::move(json)](const Result<>& stored) {
                  std::string sent = json;
                  // The server must not wait for ever for an answer, nor a session for its start.
                  if (!stored && method != mcp::Method::initialized) {
                    const auto answer = mcp::Message::parse(json);
                    if (!answer || !answer->is_answer()) return;
                    sent = mcp::make_error(answer->id().raw(), code::kInternal, stored.error().message);
                  }
                  for (auto& [name, link] : links_) {
                    if (server.empty() || server == name) link.tell(method, sent);
                  }
                });
}

Checked<> Backend::forward(const mcp::Message& message, const Permit& permit) {
  note_use();
  if (auto room = check_room(); !room) return room;
  if (message.is(mcp::Method::cancelled)) {
    const int64_t id = open_.find_cancelled(message.params()["requestId"]);
    const OpenRequest* open = open_.find(id);
    if (open != nullptr && permit.allows({.server = open->need.server})) cancel(id);
    return {};
  }
  if (message.is_answer() || message.is(mcp::Method::progress))
    return forward_about_server_request(message, permit);
  json::Splices splices;
  std::ignore = handles_.restore(message, permit, unix_seconds(), splices);  // Only requests can fail.
  tell("", message.method_info(), splices.apply(message.root()));
  return {};
}

Checked<> Backend::forward_about_server_request(const mcp::Message& message, const Permit& permit) {
  const json::Value id = message.is_answer() ? message.id() : message.params()[mcp::meta_key::kProgressToken];
  const auto found = server_requests_.find(id.text());
  if (found == server_requests_.end() || !permit.allows({.server = found->second.server})) {
    if (!message.is_answer()) return {};
    return refusal(400, code::kInvalidRequest, "no open request of the server's has this id", "serve.replay");
  }
  const ServerRequest asked = found->second;
  if (message.is_answer()) server_requests_.erase(found);
  if (!message.is_answer() && asked.progress_token.empty()) return {};
  json::Splices splices;
  splices.replace(id, message.is_answer() ? asked.id : asked.progress_token);
  std::ignore = handles_.restore(message, permit, unix_seconds(), splices);
  tell(asked.server, message.method_info(), splices.apply(message.root()));
  return {};
}

void Backend::cancel(int64_t id) {
  const OpenRequest* open = open_.find(id);
  if (open == nullptr) return;
  const std::string server = open->server;
  open->stream->skip_answer();
  open_.erase(id);
  cancel_at_server(id, server);
}

void Backend::cancel_at_server(int64_t id, const std::string& server) { link(server).cancel(id); }

Checked<> Backend::listen(const http::Reply& reply, const std::shared_ptr<const Admission>& admission,
                          std::string_view last_event) {
  note_use();
  return streams_.attach(reply, admission, last_event, open_.streams());
}

void Backend::tick() {
  if (ended_) return;
  end_listening(true);
  if (streams_.standalone()) streams_.standalone()->tick();
  for (const auto& [id, open] : open_.all()) open.stream->tick();
  if (streams_.is_listening() || open_.has_caller(owner_.server)) note_use();
  if (legacy() && unix_seconds() > record_.expires) return erase("the session has expired");

  const bool subscribes = std::ranges::any_of(record_.setup.requests, [](const auto& one) {
    return one.second.method == mcp::Method::resources_subscribe;
  });
  if (subscribes && streams_.is_listening()) link(owner_.server).start_if_free();
  for (auto& [server, link] : links_) link.tick();
  std::erase_if(task_progress_, [&](const auto& one) { return !handles_.is_running(one.second.handle); });

  // Its records are enough to take it up again.
  const bool is_dormant =
      !has_client() && !has_open_calls() &&
      Clock::now() - last_used_ > std::chrono::seconds(limits_.idle_seconds) &&
      std::ranges::all_of(links_, [](const auto& one) { return one.second.is_stopped(); });
  if (is_dormant) end("");
}

void Backend::end_listening() { end_listening(false); }

// A subscription never finishes by itself, so it is ended when the token that opened it expires.
void Backend::end_listening(bool expired_only) {
  const int64_t now = unix_seconds();
  const auto is_due = [&](const ReplyStream& stream) {
    return !expired_only || now >= stream.admission().identity->expires;
  };
  if (streams_.is_listening() && is_due(*streams_.standalone())) streams_.standalone()->end_response();
  std::vector<int64_t> due;
  for (const auto& [id, open] : open_.all()) {
    if (open.is_listen() && is_due(*open.stream)) due.push_back(id);
  }
  for (const int64_t id : due) {
    // A result tells the client that the subscription is over. After an expiry it gets none, so that it
    // subscribes again with a new token.
    const OpenRequest* open = open_.find(id);
    if (open != nullptr && !expired_only) open->stream->answer(graceful_end(open->request));
    cancel(id);
  }
}

void Backend::end(std::string_view why) {
  if (std::exchange(ended_, true)) return;
  for (auto& [server, link] : links_) link.close();
  for (const auto& [id, open] : open_.take_all()) {
    if (open.is_listen()) {
      open.stream->skip_answer();
    } else {
      open.stream->answer(
          mcp::make_error(open.request.id().raw(), code::kInternal, fmt::format("bulkhead: {}", why)));
    }
  }
  streams_.close();
  held_for_gates_ = held_for_client_ = 0;
}

void Backend::erase(std::string_view why) {
  erase_session(*records_, scope_);
  end(why);
}

}  // namespace bulkhead::serve
