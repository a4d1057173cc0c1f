#include "confined/front/backend.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include "confined/front/trace.h"
#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

namespace code = mcp::error_code;
namespace meta_key = mcp::meta_key;

constexpr size_t kLargestGateBacklog = 16 << 20;
constexpr size_t kMostUndelivered = 16;
constexpr size_t kMostWritten = 4;

bool is_listing(const mcp::Message& request) {
  return request.is(mcp::Method::tasks_list) ||
         (request.has(mcp::Trait::describes_peer) && !request.has(mcp::Trait::opens_session));
}

// Removes from a listing what the client's token does not allow.
void filter_listing(json::Value result, const Permit& permit, json::Splices& splices) {
  if (permit.everything) return;
  for (const json::Value tool : result["tools"]) {
    if (!permit.allows({Need::Kind::tool, tool["name"].text()})) splices.remove(result["tools"], tool);
  }
  if (!permit.prompts) splices.replace(result["prompts"], "[]");
  if (permit.resources) return;
  for (const char* key : {"resources", "resourceTemplates"}) splices.replace(result[key], "[]");
}

std::string graceful_end(const mcp::Message& listen) {
  const std::string_view id = listen.id().raw();
  return mcp::make_result(
      id, fmt::format(R"({{"resultType":"complete","_meta":{{"{}":{}}}}})", meta_key::kSubscription, id));
}

}  // namespace

Backend::Backend(EventLoop& loop, const policy::ServeLimits& limits, Metrics::OfServer& metrics, Owner owner,
                 std::function<Result<GatePipes>()> launch)
    : limits_(limits),
      metrics_(metrics),
      owner_(std::move(owner)),
      link_(
          loop, legacy() ? mcp::Era::legacy : mcp::Era::modern, std::chrono::seconds(limits.state_seconds),
          {.launch = std::move(launch),
           .on_message = [this](const mcp::Message& message) { on_message(message); },
           .on_closed = [this] { end("the server stopped, or could not start; its operator can see why"); }}),
      handles_(limits) {}

Result<> Backend::open() {
  TRY(link_.open());
  ++metrics_.launches;
  ++metrics_.sandboxes;
  return {};
}

std::shared_ptr<ReplyStream> Backend::make_stream(http::Reply reply,
                                                  std::shared_ptr<const Admission> admission, size_t answers,
                                                  http::Headers headers) const {
  return std::make_shared<ReplyStream>(
      std::move(reply), std::move(admission),
      ReplyStream::Options{.answers = answers,
                           .resumable = !version_.empty(),
                           .opens_with_empty_event = version_ == mcp::kLastLegacyVersion,
                           .headers = std::move(headers)});
}

Checked<> Backend::check_room() const {
  if (link_.backlog() <= kLargestGateBacklog) return {};
  return refusal(503, code::kRefused, "the server is not keeping up with its input", "serve.backlog");
}

Checked<> Backend::request(mcp::Message& request, const http::Headers& headers,
                           const std::shared_ptr<ReplyStream>& stream) {
  last_used_ = Clock::now();
  if (ended_) return refusal(404, code::kRefused, "the session has ended");
  if (pending_.size() >= limits_.open_requests) {
    return refusal(429, code::kRefused, "too many requests are open", "serve.limits.open_requests");
  }
  if (auto room = check_room(); !room) return room;
  if (auto mirrored = mirrored_.check(request, headers); !mirrored) return mirrored;
  const auto hop = next_hop(request, headers, limits_.hops);
  if (!hop) return refusal(508, code::kRefused, hop.error().message, "serve.limits.hops");
  if (legacy() && !used_ids_.add(request.id())) {
    return refusal(400, code::kInvalidRequest, "this request id was used before in the session",
                   "serve.replay");
  }
  json::Splices splices;
  if (const auto restored = handles_.restore(request, stream->admission().permit, last_used_, splices);
      !restored) {
    return refusal(200, code::kInvalidParams, restored.error().message, "serve.handle");
  }

  const int64_t id = next_id_++;
  splices.replace(request.id(), std::to_string(id));
  splices.replace(request.params()["_meta"][meta_key::kProgressToken], std::to_string(id));
  mcp::set_meta(splices, request, *hop);
  std::string json = splices.apply(request.root());

  if (legacy()) {
    stream->needs.push_back(request.has(mcp::Trait::about_tasks) ? Need{Need::Kind::everything}
                                                                 : need_of(request));
  } else {
    // In the modern era, a client cancels a request by closing its connection.
    stream->reply().on_gone([weak = weak_from_this(), id] {
      if (const auto self = weak.lock()) self->cancel(self->pending_.find(id));
    });
  }
  pending_.emplace(id, Pending{std::move(request), stream, last_used_});
  link_.send(std::move(json));
  return {};
}

Checked<> Backend::forward(const mcp::Message& message, const Permit& permit) {
  last_used_ = Clock::now();
  if (auto room = check_room(); !room) return room;
  if (message.is(mcp::Method::cancelled)) {
    const std::string key = mcp::id_key(message.params()["requestId"]);
    cancel(std::ranges::find_if(pending_, [&](const auto& one) {
      return mcp::id_key(one.second.request.id()) == key && !one.second.request.is(mcp::Method::initialize);
    }));
    return {};
  }
  if (message.is_answer() && server_requests_.erase(mcp::id_key(message.id())) == 0) {
    return refusal(400, code::kInvalidRequest, "no open request of the server's has this id", "serve.replay");
  }
  json::Splices splices;
  std::ignore = handles_.restore(message, permit, last_used_, splices);  // Only requests can fail.
  link_.send(splices.apply(message.root()));
  return {};
}

void Backend::cancel(Requests::iterator pending) {
  if (pending == pending_.end()) return;
  const auto cancelled = pending_.extract(pending);
  cancelled.mapped().stream->skip_answer();
  link_.send(mcp::make_cancellation(std::to_string(cancelled.key())));
}

Checked<> Backend::listen(const http::Reply& reply, std::shared_ptr<const Admission> admission,
                          std::string_view last_event) {
  last_used_ = Clock::now();
  if (!standalone_stream_) return refusal(400, code::kInvalidRequest, "the session has not been initialised");
  if (last_event.empty()) {
    standalone_stream_->attach(reply, std::move(admission), std::nullopt);
    return {};
  }
  std::list<std::shared_ptr<ReplyStream>> streams = resumable_streams_;
  streams.push_back(standalone_stream_);
  for (const auto& [id, pending] : pending_) streams.push_back(pending.stream);
  for (const auto& stream : streams) {
    const auto seen = stream->find_event(last_event);
    const auto allowed = [&](const Need& need) { return admission->permit.allows(need); };
    if (!seen || !std::ranges::all_of(stream->needs, allowed)) continue;
    stream->attach(reply, std::move(admission), seen);
    return {};
  }
  return refusal(400, code::kInvalidRequest, "there is no stream to resume at this Last-Event-ID",
                 "serve.handle");
}

void Backend::on_message(const mcp::Message& message) {
  if (message.is_answer()) return on_answer(message);
  json::Splices splices;
  ReplyStream* stream = nullptr;
  if (message.is(mcp::Method::progress)) {
    const json::Value token = message.params()[meta_key::kProgressToken];
    const auto pending = pending_.find(token.integer().value_or(0));
    if (pending == pending_.end()) return;
    const json::Value theirs = pending->second.request.params()["_meta"][meta_key::kProgressToken];
    splices.replace(token, std::string(theirs.raw()));
    if (theirs) stream = pending->second.stream.get();
  } else {
    stream = legacy() ? route_legacy(message) : route_modern(message, splices);
  }
  if (stream == nullptr) {
    if (message.is_request())
      link_.send(mcp::make_error(message.id().raw(), code::kRefused, "the client cannot be asked"));
    return;
  }
  const Permit& permit = stream->admission().permit;
  if (message.is(mcp::Method::resources_updated) && !permit.allows({Need::Kind::resources})) return;
  if (handles_.substitute(message, permit, Clock::now(), splices))
    stream->send(splices.apply(message.root()));
}

ReplyStream* Backend::route_modern(const mcp::Message& notification, json::Splices& splices) {
  if (notification.is_request()) return nullptr;
  const json::Value params = notification.params();
  if (notification.is(mcp::Method::log_message)) {
    // Over stdio a log line does not name its request.
    for (const auto& [id, pending] : pending_ | std::views::reverse) {
      const auto wanted = mcp::log_rank(pending.request.params()["_meta"][meta_key::kLogLevel]);
      if (wanted && wanted <= mcp::log_rank(params["level"])) return pending.stream.get();
    }
    return nullptr;
  }
  const bool closes = notification.is(mcp::Method::cancelled);
  const json::Value id = closes ? params["requestId"] : params["_meta"][meta_key::kSubscription];
  const auto pending = pending_.find(id.integer().value_or(0));
  if (pending == pending_.end() || !pending->second.request.is(mcp::Method::subscriptions_listen))
    return nullptr;
  if (closes) {
    pending_.extract(pending).mapped().stream->skip_answer();
    return nullptr;
  }
  splices.replace(id, std::string(pending->second.request.id().raw()));
  return pending->second.stream.get();
}

ReplyStream* Backend::route_legacy(const mcp::Message& message) {
  if (message.is(mcp::Method::cancelled)) server_requests_.erase(mcp::id_key(message.params()["requestId"]));
  if (message.is_request()) {
    if (server_requests_.size() >= limits_.open_requests) return nullptr;
    server_requests_.insert(mcp::id_key(message.id()));
  }
  if (standalone_stream_ && standalone_stream_->connected() && message.has(mcp::Trait::session_wide))
    return standalone_stream_.get();
  // Over stdio nothing says which request this is about, so it goes with the newest.
  for (const auto& [id, pending] : pending_ | std::views::reverse) {
    if (pending.stream->connected()) return pending.stream.get();
  }
  const bool resumes = !pending_.empty() && !(standalone_stream_ && standalone_stream_->connected()) &&
                       !message.has(mcp::Trait::session_wide);
  return resumes ? pending_.rbegin()->second.stream.get() : standalone_stream_.get();
}

void Backend::on_answer(const mcp::Message& answer) {
  const auto found = pending_.extract(answer.id().integer().value_or(0));
  if (!found) return;
  const auto& [request, stream, since] = found.mapped();
  const json::Value result = answer.result();
  const Permit& permit = stream->admission().permit;
  last_used_ = Clock::now();
  metrics_.count_answer(last_used_ - since);

  json::Splices splices;
  splices.replace(answer.id(), std::string(request.id().raw()));
  splices.replace(result["_meta"][meta_key::kSubscription], std::string(request.id().raw()));
  splices.replace(result["cacheScope"], "\"private\"");  // It came from one user's sandbox.
  if (is_listing(request)) filter_listing(result, permit, splices);
  if (!legacy() && request.is(mcp::Method::tools_list)) mirrored_.learn(result["tools"]);
  handles_.issue(request, answer, last_used_, splices);
  handles_.substitute(answer, permit, last_used_, splices);
  stream->answer(splices.apply(answer.root()), legacy() ? 200 : modern_status(answer));
  keep_for_resumption(stream);

  if (!request.is(mcp::Method::initialize)) return;
  version_ = result["protocolVersion"].text();
  if (version_.empty()) return end("the session could not be initialised");
  standalone_stream_ = make_stream({}, stream->shared_admission(), 0);
}

// A write to a broken connection can seem to succeed, so the last few fully written streams are kept too.
void Backend::keep_for_resumption(std::shared_ptr<ReplyStream> stream) {
  if (!stream->finished() || !stream->has_event_ids()) return;
  resumable_streams_.push_front(std::move(stream));
  size_t written = 0;
  size_t undelivered = 0;
  for (auto at = resumable_streams_.begin(); at != resumable_streams_.end();) {
    const bool kept = (*at)->all_written() ? ++written <= kMostWritten : ++undelivered <= kMostUndelivered;
    at = kept ? std::next(at) : resumable_streams_.erase(at);
  }
}

bool Backend::has_client() const {
  return (standalone_stream_ && standalone_stream_->connected()) ||
         std::ranges::any_of(pending_, [](const auto& one) { return one.second.stream->connected(); });
}

void Backend::tick() {
  const auto now = Clock::now();
  link_.advance(std::chrono::seconds(1));
  end_listening(true);
  if (standalone_stream_) standalone_stream_->tick();
  for (const auto& [id, pending] : pending_) pending.stream->tick();
  if (has_client()) last_used_ = now;

  const bool idle =
      now - last_used_ > std::chrono::seconds(limits_.idle_seconds) && !handles_.awaits_client(now);
  const bool old = now - started_ > std::chrono::seconds(limits_.session_seconds) || used_ids_.is_full();
  if (idle || (legacy() && old)) end("the session has expired");
}

void Backend::end_listening() { end_listening(false); }

// A subscription never finishes by itself, so it is ended when the token that opened it expires.
void Backend::end_listening(bool expired_only) {
  const int64_t now = unix_milliseconds() / 1000;
  const auto is_due = [&](const ReplyStream& stream) {
    return !expired_only || now >= stream.admission().identity->expires;
  };
  if (standalone_stream_ && is_due(*standalone_stream_)) standalone_stream_->end_response();
  std::vector<int64_t> due;
  for (const auto& [id, pending] : pending_) {
    if (pending.request.is(mcp::Method::subscriptions_listen) && is_due(*pending.stream)) due.push_back(id);
  }
  for (const int64_t id : due) {
    // A result tells the client that the subscription is over. After an expiry it gets none, so that it
    // subscribes again with a new token.
    const auto listening = pending_.extract(id);
    if (!listening) continue;
    const Pending& pending = listening.mapped();
    expired_only ? pending.stream->skip_answer() : pending.stream->answer(graceful_end(pending.request));
    link_.send(mcp::make_cancellation(std::to_string(id)));
  }
}

void Backend::end(std::string_view why) {
  if (std::exchange(ended_, true)) return;
  --metrics_.sandboxes;
  link_.close();
  for (const auto& [id, pending] : std::exchange(pending_, {})) {
    pending.stream->answer(
        mcp::make_error(pending.request.id().raw(), code::kInternal, fmt::format("bulkhead: {}", why)));
  }
  if (standalone_stream_) standalone_stream_->end_response();
}

}  // namespace bulkhead::serve
