// A backend's life, and the way from the client to the servers. The way back is in backend_replies.cc.
#include "confined/front/backend.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "confined/front/combined_access.h"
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

bool adds_to_setup(const mcp::Message& request) {
  return request.is(mcp::Method::initialize) || request.is(mcp::Method::resources_subscribe) ||
         request.is(mcp::Method::logging_set_level);
}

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
      handles_(limits_, *records_, scope_) {
  if (!owner_.server.empty()) return;
  const multiplexer::Multiplexer::Options options{
      era(), std::chrono::seconds(std::max<uint64_t>(limits_.request_seconds / 4, 2))};
  multiplexer_.emplace(make_renaming(services_.names, *records_), options, [this] { return next_id_++; });
}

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
  const ServerLink::Options options{owner_.user, server, era(), was_resumed_};
  ServerLink::Handlers handlers{
      .on_message = [this, server](const mcp::Message& message) { on_link_message(server, message); },
      .on_failure = [this, server](int64_t id, const Refusal& why) { on_link_failure(server, id, why); },
      .on_stopped = [this, server] { on_stopped(server); },
      .setup =
          [this, server] {
            return multiplexer_ ? multiplexer_->setup_for(server, record_.setup) : record_.setup;
          },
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

Checked<> Backend::check_setup(const mcp::Message& request) const {
  if (!adds_to_setup(request) || record_.setup.size() + request.params().raw().size() <= kLargestSetup)
    return {};
  return refusal(200, code::kRefused,
                 "a session's initialize and subscriptions may take 512 KiB together; unsubscribe from some",
                 "serve.session");
}

Checked<> Backend::check_request(const mcp::Message& request, const http::Headers& headers) const {
  if (ended_) return refusal(404, code::kRefused, "the session has ended");
  if (legacy() && version().empty() && !request.is(mcp::Method::initialize))
    return refusal(400, code::kInvalidRequest, "the session has not been initialised");
  if (open_.all().size() >= limits_.open_requests)
    return refusal(429, code::kRefused, "too many requests are open", "serve.limits.open_requests");
  if (auto fits = check_setup(request); !fits) return fits;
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
    stream->add_need(request.is(mcp::Method::tasks_list) && !multiplexer_ ? Need{Need::Kind::everything}
                                                                          : need);
  } else {
    // In the modern era, a client cancels a request by closing its connection.
    stream->reply().on_gone([weak = weak_from_this(), id] {
      if (const auto self = weak.lock()) self->cancel(id);
    });
  }
  std::string server = multiplexer_ ? need.server : owner_.server;
  open_.add(id, {std::move(request), stream, std::move(need), std::move(server)}, legacy());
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
  if (!multiplexer_) return link(open->server).request(id, open->request.method_info(), std::move(json));
  const auto request = mcp::Message::parse(std::move(json));
  if (!request) return on_failure(id, {200, code::kInvalidRequest, request.error().message});
  multiplexer::Caller caller;
  if (open->server.empty()) caller = make_caller(services_.names, open->stream->admission().permit);
  for (const std::string& server : caller.servers) {
    open->stream->add_need(
        {request->is(mcp::Method::tasks_list) ? Need::Kind::everything : Need::Kind::server, "", server});
    if (link(server).has_sandbox()) caller.running.insert(server);
  }
  perform(multiplexer_->from_client(*request, open->server, caller));
}

void Backend::perform(multiplexer::Actions actions) {
  using Kind = multiplexer::Action::Kind;
  for (auto& [kind, server, json, id, method] : actions) {
    if (ended_) return;
    if (kind == Kind::to_client) {
      if (const auto message = mcp::Message::parse(std::move(json))) on_message(server, *message);
    } else if (kind == Kind::request) {
      link(server).request(id, method, std::move(json));
    } else if (kind == Kind::cancel) {
      link(server).cancel(id);
    } else if (kind == Kind::tell) {
      link(server).tell(method, std::move(json));
    } else {
      link(server).listen(id, std::move(json), kind == Kind::listen);
    }
  }
}

// With no `server`, it is for all.
void Backend::tell(std::string server, mcp::MethodInfo method, std::string json) {
  const size_t bytes = json.size();
  const uint64_t sandbox = server.empty() ? 0 : link(server).sandbox_number();
  after_storing(
      held_for_gates_, bytes,
      [this, server = std::move(server), sandbox, method, json = std::move(json)](const Result<>& stored) {
        // A later sandbox gives the same ids to other questions.
        if (!server.empty() && link(server).sandbox_number() != sandbox) return;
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
  if (multiplexer_) {
    // These go to every entry, whatever this token allows, so they carry nothing. Nothing says which entry
    // any other is for.
    if (message.is(mcp::Method::initialized) || message.is(mcp::Method::roots_list_changed))
      tell("", message.method_info(), mcp::make_notification(message.method(), ""));
    return {};
  }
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
  std::string json = splices.apply(message.root());
  if (multiplexer_) {
    const auto restored = mcp::Message::parse(std::move(json));
    if (!restored) return refusal(400, code::kInvalidRequest, restored.error().message);
    json = multiplexer_->answer_for(asked.server, *restored);
  }
  tell(asked.server, message.method_info(), std::move(json));
  return {};
}

void Backend::cancel(int64_t id) {
  const OpenRequest* open = open_.find(id);
  if (open == nullptr) return;
  const std::string server = open->server;
  open->stream->skip_answer();
  open_.erase(id);
  server.empty() ? perform(multiplexer_->cancel(id)) : link(server).cancel(id);
}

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
  if (streams_.is_listening() || open_.is_connected()) note_use();
  if (legacy() && unix_seconds() > record_.expires) return erase("the session has expired");

  start_subscribed_servers();
  if (multiplexer_) perform(multiplexer_->advance(std::chrono::seconds(1)));
  for (auto& [server, link] : links_) link.tick();
  std::erase_if(task_progress_, [&](const auto& one) { return !handles_.is_running(one.second.handle); });

  // Its records are enough to take it up again.
  const bool is_dormant =
      !has_client() && !has_open_calls() &&
      Clock::now() - last_used_ > std::chrono::seconds(limits_.idle_seconds) &&
      std::ranges::all_of(links_, [](const auto& one) { return one.second.is_stopped(); });
  if (is_dormant) end("");
}

// A client that only waits for a resource to change sends no request that would start its server again.
void Backend::start_subscribed_servers() {
  if (!streams_.is_listening()) return;
  std::set<std::string> servers;
  for (const auto& [uri, request] : record_.setup.requests) {
    if (request.method != mcp::Method::resources_subscribe) continue;
    if (!multiplexer_) {
      servers.insert(owner_.server);
    } else if (const auto owned = services_.names.find_uri(uri)) {
      servers.insert(owned->server);
    }
  }
  for (const std::string& server : servers) {
    if (streams_.standalone()->admission().permit.allows({Need::Kind::resources, "", server}))
      link(server).start_if_free();
  }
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
      open.stream->answer(mcp::make_error(
          open.request.id().raw(), code::kInternal,
          fmt::format("bulkhead: {}. The request may have run, so it was not sent again", why)));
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
