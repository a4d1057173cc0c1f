// Streamable HTTP: with sessions and resumption up to revision 2025-11-25, and without from 2026-07-28.
#include <algorithm>
#include <tuple>
#include <utility>

#include "confined/bridge/transport.h"
#include "lib/http/http_date.h"
#include "model/mcp/eras.h"

namespace bulkhead::remote {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{250};
constexpr milliseconds kLongestPause{60'000};
constexpr milliseconds kLongestRetry{3'600'000};
constexpr std::chrono::seconds kPingTime{10};
constexpr milliseconds kShortWait{1000};
constexpr int kMostFailedResumptions = 5;

// How far a stream has been read, and when to come back to it.
struct Cursor {
  void note(const http::SseEvent& event) {
    if (event.id && http::is_field_value(*event.id)) last_id = *event.id;
    if (event.retry_milliseconds)
      retry = milliseconds(std::min<int64_t>(*event.retry_milliseconds, kLongestRetry.count()));
    failed_attempts = 0;
  }

  milliseconds next_pause() {
    const int doublings = std::min(failed_attempts++, 10);
    return std::max(
        {retry, std::exchange(asked_pause, {}), std::min(kFirstPause * (1 << doublings), kLongestPause)});
  }

  // Whether the server could not open the stream for now.
  bool is_busy(const http::Head& head) {
    if (head.status < 500 && head.status != 429) return false;
    asked_pause = std::min<milliseconds>(http::retry_after(head.headers).value_or(std::chrono::seconds(0)),
                                         kLongestRetry);
    return true;
  }

  std::string last_id;
  milliseconds retry{0};
  milliseconds asked_pause{0};  // By Retry-After, for the next attempt alone.
  int failed_attempts = 0;
};

// The specification asks for 404. Servers that follow the SDKs' examples answer 400.
bool says_session_is_lost(int status, json::Value error) {
  const auto code = error["code"].integer();
  if (status == 404) return code != mcp::error_code::kUnknownMethod;
  return status == 400 && (code == -32000 || code == mcp::error_code::kInvalidRequest) &&
         ascii_lower(error["message"].text()).contains("session");
}

// A server may refuse a revision that it lists, as while it is being upgraded. It ran nothing.
bool may_be_repeated(json::Value error, const mcp::Message& request) {
  if (error["code"].integer() != mcp::error_code::kUnsupportedVersion) return false;
  for (const json::Value revision : error["data"]["supported"]) {
    if (revision.equals(stated_revision(request))) return true;
  }
  return false;
}

// With 400, 404 or 405, any other error to `initialize` may be that of an HTTP+SSE server.
bool is_modern_error(json::Value error) {
  namespace code = mcp::error_code;
  const auto number = error["code"].integer();
  return number == code::kUnsupportedVersion || number == code::kMissingCapability ||
         number == code::kHeaderMismatch || number == code::kUnknownMethod;
}

class Streamable final : public Transport, public std::enable_shared_from_this<Streamable> {
 public:
  explicit Streamable(const Context& context) : context_(context) {}

  SendResult<> send(Call& call) override {
    http::Outgoing request = session_request();
    request.cancellation = &call.cancellation;
    if (!stated_revision(call.message).empty())
      context_.calls.tool_headers().add_to(request.headers, call.message);
    const bool in_session = request.headers.find("Mcp-Session-Id").has_value();
    auto posted = post_message(context_.origin, std::move(request), call);
    if (!posted) return SendFailure(posted.error());
    http::Incoming response = *std::move(posted);
    const http::Head& head = response.head();
    if (head.status >= 300) return take_rejection(call, response, in_session);
    if (call.message.is(mcp::Method::initialize)) {
      const std::scoped_lock lock(mutex_);
      session_ = head.headers.get("Mcp-Session-Id");
    }
    if (!call.message.is_request()) {
      std::ignore = response.read_all(4096, net::deadline_in(kShortWait));  // So that the connection is kept.
      return {};
    }
    const Result<> read =
        is_event_stream(head) ? follow(call, std::move(response)) : read_json(call, response);
    if (call.finished) return {};
    return lost_answer(context_.origin, read ? Error{"its response ended without one"} : read.error());
  }

  void agree(std::string revision) override {
    const std::scoped_lock lock(mutex_);
    revision_ = std::move(revision);
  }

  void listen() override {
    if (listening_.exchange(true)) return;
    if (!start_thread([self = shared_from_this()] { self->keep_listening(); })) return;
    // Wait for the stream to open, since notifications sent before then are lost. The wait is short because
    // some servers send no response head until they have an event.
    first_try_.sleep(kShortWait);
  }

  void close(bool tell_server) override {
    closing_.cancel();
    http::Outgoing request = session_request();
    if (!tell_server || !request.headers.find("Mcp-Session-Id")) return;
    request.method = "DELETE";
    request.deadline = net::deadline_in(kShortWait);
    std::ignore = context_.origin.send(std::move(request));  // The server's own time-out is the fallback.
  }

 private:
  http::Outgoing session_request() {
    const std::scoped_lock lock(mutex_);
    http::Outgoing request{.url = context_.origin.server().url};
    if (!session_.empty()) request.headers.add("Mcp-Session-Id", session_);
    if (!revision_.empty()) request.headers.add("MCP-Protocol-Version", revision_);
    return request;
  }

  // Servers word a 400 for a lost session as they like; older Python SDKs send plain text. If a ping is
  // refused too, the fault lies with the session and not with the request.
  bool refuses_a_ping(Call& call) {
    http::Outgoing request = session_request();
    request.cancellation = &call.cancellation;
    const Call ping(*mcp::Message::parse(mcp::make_request(R"("bulkhead-ping")", mcp::Method::ping, "")),
                    std::min(call.deadline, net::deadline_in(kPingTime)));
    auto response = post_message(context_.origin, std::move(request), ping);
    if (!response || (response->head().status != 400 && response->head().status != 404)) return false;
    // A server that does not know `ping` may refuse it so in a session that lives.
    const auto document = json::Document::parse(read_error_body(*response));
    return !document || document->root()["error"]["code"].integer() != mcp::error_code::kUnknownMethod;
  }

  SendResult<> take_rejection(Call& call, http::Incoming& response, bool in_session) {
    const int status = response.head().status;
    const std::string body = read_error_body(response);
    const auto document = json::Document::parse(body);
    const json::Value error = document ? document->root()["error"] : json::Value();
    const bool is_rpc = error["code"].integer() && error["message"].is_string();
    const bool names_call = is_rpc && document->root()["id"].raw() == call.message.id().raw();
    const bool is_unexplained = status == 400 && !names_call && call.message.is_request();
    if (in_session && (says_session_is_lost(status, error) || (is_unexplained && refuses_a_ping(call))))
      return status_failure(context_.origin, response.head(), body, SendError::Cause::session_lost);
    if (status == 400 && may_be_repeated(error, call.message) && !std::exchange(call.repeated, true))
      return send(call);

    const bool wrong_transport = !in_session && (status == 400 || status == 404 || status == 405);
    const bool may_be_old =
        wrong_transport && call.message.is(mcp::Method::initialize) && !is_modern_error(error);
    const bool names_wait = http::retry_after(response.head().headers).has_value();
    if (is_rpc && call.message.is_request() && !names_wait && (names_call || (status < 429 && !may_be_old))) {
      // Often sent with a null id, which would leave the client waiting.
      context_.calls.deliver(
          fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", call.message.id().raw(), error.raw()),
          &call);
      return {};
    }
    return status_failure(context_.origin, response.head(), body,
                          wrong_transport ? SendError::Cause::not_streamable : SendError::Cause::other);
  }

  Result<> read_json(Call& call, http::Incoming& response) {
    const std::string type = response.head().headers.media_type();
    if (type != "application/json") {
      return fail("it sent HTTP status {} with the type \"{}\", which is not MCP", response.head().status,
                  visible(type, 60));
    }
    std::string body = TRY(response.read_all(context_.message_limit, call.deadline));
    context_.calls.deliver(std::move(body), &call);
    return {};
  }

  // Until the stream ends. After the call's answer it waits only briefly, so that the connection is kept.
  Result<> pump(http::Incoming response, Cursor& cursor, const Call* call) {
    EventReader reader(std::move(response), context_.message_limit);
    net::Deadline deadline = call != nullptr ? call->deadline : net::kNoDeadline;
    for (;;) {
      std::optional<http::SseEvent> event = TRY(reader.next(deadline));
      if (!event) return {};
      cursor.note(*event);
      if (carries_message(*event)) context_.calls.deliver(std::move(event->data), call);
      if (call == nullptr || !call->finished) continue;
      if (call->message.is(mcp::Method::initialize)) return {};  // Other messages wait for this one.
      deadline = std::min(deadline, net::deadline_in(kShortWait));
    }
  }

  SendResult<http::Incoming> open_stream(const Cursor& cursor, http::Cancellation& cancellation,
                                         net::Deadline deadline) {
    http::Outgoing request = session_request();
    request.headers.add("Accept", http::kEventStreamType);
    if (!cursor.last_id.empty()) request.headers.add("Last-Event-ID", cursor.last_id);
    request.cancellation = &cancellation;
    request.deadline = deadline;
    return context_.origin.send(std::move(request));
  }

  // A broken stream is taken up again by GET. The request itself is never repeated.
  Result<> follow(Call& call, http::Incoming response) {
    Cursor cursor;
    Result<> read = pump(std::move(response), cursor, &call);
    const auto may_resume = [&] {
      return !call.finished && !cursor.last_id.empty() && stated_revision(call.message).empty() &&
             cursor.failed_attempts < kMostFailedResumptions && (read || read.error().code != EFBIG) &&
             net::deadline_in(std::max(cursor.retry, cursor.asked_pause)) < call.deadline;
    };
    while (may_resume() && call.cancellation.sleep(cursor.next_pause())) {
      auto resumed = open_stream(cursor, call.cancellation, call.deadline);
      if (resumed && cursor.is_busy(resumed->head())) continue;
      if (resumed && !is_event_stream(resumed->head())) {
        return fail("its stream broke, and resuming it got HTTP status {}", resumed->head().status);
      }
      read = resumed ? pump(*std::move(resumed), cursor, &call) : Failure(resumed.error().error);
    }
    return read;
  }

  // The stream for messages that belong to no request.
  void keep_listening() {
    Cursor cursor;
    bool offered = false;
    do {
      auto response = open_stream(cursor, closing_, net::kNoDeadline);
      first_try_.cancel();
      if (!response) {
        if (response.error().is_unauthorized() && !offered) return;
        continue;
      }
      if (cursor.is_busy(response->head()) || response->head().status == 409) continue;
      if (!is_event_stream(response->head())) {
        // A server that cannot resume the stream may still open a new one.
        if (std::exchange(cursor.last_id, {}).empty()) return;
        continue;
      }
      offered = true;
      const Result<> read = pump(*std::move(response), cursor, nullptr);
      if (!read && read.error().code == EFBIG)
        cursor.last_id.clear();  // A resumed stream would repeat the oversized event.
    } while (closing_.sleep(cursor.next_pause()));
  }

  const Context context_;
  std::mutex mutex_;
  std::string session_;
  std::string revision_;
  std::atomic<bool> listening_ = false;
  http::Cancellation first_try_;  // Ends the wait in listen().
  http::Cancellation closing_;
};

}  // namespace

std::shared_ptr<Transport> make_streamable(const Transport::Context& context) {
  return std::make_shared<Streamable>(context);
}

}  // namespace bulkhead::remote
