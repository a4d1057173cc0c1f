// The way from a backend's servers to its client.
#include <algorithm>
#include <utility>

#include "confined/front/backend.h"
#include "lib/base/hash.h"
#include "model/mcp/methods.h"

namespace bulkhead::serve {
namespace {

namespace meta_key = mcp::meta_key;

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

}  // namespace

void Backend::on_link_message(const std::string& server, const mcp::Message& message) {
  multiplexer_ ? perform(multiplexer_->from_server(server, message)) : on_message(server, message);
}

void Backend::on_link_failure(const std::string& server, int64_t id, const Refusal& why) {
  if (!multiplexer_ || open_.find(id) != nullptr) {
    if (!why.rule.empty()) return on_failure(id, why);
    // It may quote the server.
    return after_storing(held_for_client_, why.reason.size(), [this, id, why](const Result<>& stored) {
      if (stored) return on_failure(id, why);
      on_failure(id, {200, mcp::error_code::kInternal,
                      fmt::format("bulkhead: the request may have run, and why it failed is withheld: {}",
                                  stored.error().message)});
    });
  }
  if (const auto error = mcp::Message::parse(mcp::make_error(std::to_string(id), why.code, why.message())))
    on_link_message(server, *error);
}

void Backend::on_message(const std::string& server, const mcp::Message& message) {
  if (ended_) return;
  if (message.is_answer()) return on_answer(message);
  if (message.is_request()) return ask_client(server, message);
  json::Splices splices;
  std::shared_ptr<ReplyStream> stream;
  if (message.is(mcp::Method::progress)) {
    stream = route_progress(server, message, splices);
  } else if (!legacy()) {
    stream = route_modern(server, message, splices);
  } else if (!message.is(mcp::Method::cancelled) || withdraw(server, message, splices)) {
    stream = open_.choose_stream(server, message, streams_.standalone());
  }
  if (stream) deliver(server, message, std::move(stream), splices);
}

void Backend::deliver(const std::string& server, const mcp::Message& message,
                      std::shared_ptr<ReplyStream> stream, json::Splices& splices) {
  const Permit& permit = stream->admission().permit;
  const Need need{message.is(mcp::Method::resources_updated) ? Need::Kind::resources : Need::Kind::server, "",
                  server};
  if (!permit.allows(need) || !handles_.substitute(message, permit, unix_seconds(), splices)) return;
  stream->add_need(need);
  if (const auto of_task = handles_.need_for(message, unix_seconds())) stream->add_need(*of_task);
  after_storing(
      held_for_client_, message.bytes().size(),
      [stream = std::move(stream), json = splices.apply(message.root())](const Result<>& stored) mutable {
        if (stored && !stream->finished()) stream->send(std::move(json));
      });
}

std::shared_ptr<ReplyStream> Backend::route_progress(const std::string& server, const mcp::Message& progress,
                                                     json::Splices& splices) {
  const json::Value token = progress.params()[meta_key::kProgressToken];
  const int64_t id = token.integer().value_or(0);
  if (const OpenRequest* open = open_.find(id); open != nullptr && !open->is_answered) {
    const json::Value theirs = open->request.params()["_meta"][meta_key::kProgressToken];
    splices.replace(token, std::string(theirs.raw()));
    return theirs && open->server == server ? open->stream : nullptr;
  }
  // A request's token lasts as long as the task that it began.
  const auto task = task_progress_.find(id);
  if (task == task_progress_.end() || task->second.server != server) return nullptr;
  splices.replace(token, task->second.token);
  auto stream = open_.stream_for_task(task->second.handle);
  if (!stream && legacy()) {
    stream = streams_.is_listening() ? streams_.standalone()
                                     : open_.choose_stream(server, progress, streams_.standalone());
  }
  if (!stream || !stream->admission().permit.allows(task->second.need)) return nullptr;
  stream->add_need(task->second.need);
  return stream;
}

std::shared_ptr<ReplyStream> Backend::route_modern(const std::string& server,
                                                   const mcp::Message& notification, json::Splices& splices) {
  const json::Value params = notification.params();
  if (notification.is(mcp::Method::log_message)) return open_.stream_for_log(server, params["level"]);
  const bool closes = notification.is(mcp::Method::cancelled);
  const json::Value token = closes ? params["requestId"] : params["_meta"][meta_key::kSubscription];
  const int64_t id = token.integer().value_or(0);
  const OpenRequest* open = open_.find(id);
  if (open == nullptr || !open->is_listen()) return nullptr;
  if (closes) {
    after_storing(held_for_client_, 0, [this, id](const Result<>&) { cancel(id); });
    return nullptr;
  }
  splices.replace(token, std::string(open->request.id().raw()));
  return open->stream;
}

// Servers count their ids from the same start, and so does a server's next sandbox. An answer that comes late
// or twice must not be taken for that of another question.
void Backend::ask_client(const std::string& server, const mcp::Message& request) {
  const auto stream = legacy() ? open_.choose_stream(server, request, streams_.standalone()) : nullptr;
  const auto is_its = [&](const auto& one) { return one.second.server == server; };
  if (!stream ||
      std::cmp_greater_equal(std::ranges::count_if(server_requests_, is_its), limits_.open_requests)) {
    return link(server).tell(
        {}, mcp::make_error(request.id().raw(), mcp::error_code::kRefused, "the client cannot be asked"));
  }
  const std::string id = to_base64url(random_bytes(12));
  const json::Value token = request.params()["_meta"][meta_key::kProgressToken];
  server_requests_[id] = {server, std::string(request.id().raw()), std::string(token.raw()),
                          mcp::id_key(request.id())};
  json::Splices splices;
  splices.replace(request.id(), json_quote(id));
  splices.replace(token, json_quote(id));
  handles_.substitute(request, stream->admission().permit, unix_seconds(), splices);
  stream->add_need({.server = server});
  after_storing(held_for_client_, request.bytes().size(),
                [this, id, stream, json = splices.apply(request.root())](const Result<>& stored) mutable {
                  if (stored && !stream->finished()) return stream->send(std::move(json));
                  refuse_server_request(id, stored ? "the client cannot be asked" : stored.error().message);
                });
}

void Backend::refuse_server_request(const std::string& id, std::string_view reason) {
  if (const auto asked = server_requests_.extract(id))
    link(asked.mapped().server)
        .tell({}, mcp::make_error(asked.mapped().id, mcp::error_code::kRefused, reason));
}

// False unless the server cancels a request of its own that is open.
bool Backend::withdraw(const std::string& server, const mcp::Message& cancellation, json::Splices& splices) {
  const json::Value id = cancellation.params()["requestId"];
  const auto asked = std::ranges::find_if(server_requests_, [&, key = mcp::id_key(id)](const auto& one) {
    return one.second.server == server && one.second.id_key == key;
  });
  if (asked == server_requests_.end()) return false;
  splices.replace(id, json_quote(asked->first));
  server_requests_.erase(asked);
  return true;
}

void Backend::on_stopped(const std::string& server) {
  handles_.forget_sandbox(server);
  std::erase_if(task_progress_, [&](const auto& one) { return one.second.server == server; });
  Strings unanswered;
  for (const auto& [id, asked] : server_requests_) {
    if (asked.server == server) unanswered.push_back(asked.id);
  }
  for (const std::string& id : unanswered) {
    if (const auto cancellation = mcp::Message::parse(mcp::make_cancellation(id)))
      on_message(server, *cancellation);
  }
}

void Backend::on_answer(const mcp::Message& answer) {
  const int64_t id = answer.id().integer().value_or(0);
  OpenRequest* open = open_.find(id);
  if (open == nullptr || std::exchange(open->is_answered, true)) return;
  const mcp::Message& request = open->request;
  const json::Value result = answer.result();
  const Permit& permit = open->stream->admission().permit;
  const int64_t now = unix_seconds();
  last_used_ = Clock::now();
  if (!open->server.empty())
    services_.links.metrics.servers[open->server].count_answer(last_used_ - open->since);
  // Other requests may have filled the session's record since this one was taken.
  if (const auto fits = check_setup(request); !fits) return on_failure(id, fits.error());

  json::Splices splices;
  splices.replace(answer.id(), std::string(request.id().raw()));
  splices.replace(result["_meta"][meta_key::kSubscription], std::string(request.id().raw()));
  splices.replace(result["cacheScope"], "\"private\"");  // It came from one user's sandbox.
  if (is_listing(request) && !multiplexer_) filter_listing(result, permit, splices);
  if (!legacy() && request.is(mcp::Method::tools_list)) mirrored_.learn(result["tools"]);
  const auto task = handles_.issue(request, open->need, open->server, answer, now, splices);
  if (const json::Value token = request.params()["_meta"][meta_key::kProgressToken]; task && token)
    task_progress_[id] = {open->server, *task, open->need, std::string(token.raw())};
  handles_.substitute(answer, permit, now, splices);
  if (legacy() && result) note_in_session(*open, answer);

  after_storing(held_for_client_, answer.bytes().size(),
                [this, id, json = splices.apply(answer.root()),
                 status = legacy() ? 200 : modern_status(answer)](const Result<>& stored) mutable {
                  if (stored) return deliver_answer(id, std::move(json), status);
                  const OpenRequest* failed = open_.find(id);
                  if (failed != nullptr && failed->request.is(mcp::Method::initialize))
                    record_.version.clear();
                  on_failure(id, {200, mcp::error_code::kInternal,
                                  fmt::format("bulkhead: the request has run, but its answer is withheld: {}",
                                              stored.error().message)});
                });
}

void Backend::note_in_session(const OpenRequest& open, const mcp::Message& answer) {
  if (!record_.setup.note(open.request)) return;
  if (open.request.is(mcp::Method::initialize)) record_.version = answer.result()["protocolVersion"].text();
  if (!record_.version.empty()) record_.store(*records_, scope_);
}

// The error is the front's own, so it need not wait for the records.
void Backend::on_failure(int64_t id, const Refusal& why) {
  const OpenRequest* open = open_.find(id);
  if (open == nullptr) return;
  if (!why.rule.empty()) services_.record(open->stream->admission(), why);
  // The Python SDK ends its session at an HTTP error.
  const int status = version().empty() ? why.status : 200;
  deliver_answer(id, mcp::make_error(open->request.id().raw(), why.code, why.message()), status);
}

void Backend::deliver_answer(int64_t id, std::string json, int status) {
  const OpenRequest* open = open_.find(id);
  if (open == nullptr) return;
  const std::shared_ptr<ReplyStream> stream = open->stream;
  const bool opens_session = legacy() && open->request.is(mcp::Method::initialize);
  open_.erase(id);
  stream->answer(std::move(json), status);
  streams_.keep_for_resumption(stream);
  if (!opens_session) return;
  if (record_.version.empty()) return erase("the session could not be initialised");
  streams_.open(record_.version, stream->shared_admission());
}

}  // namespace bulkhead::serve
