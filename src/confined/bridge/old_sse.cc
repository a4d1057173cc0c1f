// HTTP+SSE, of revision 2024-11-05: one stream carries all that the server says, and names where to post.
#include <set>

#include "confined/bridge/transport.h"

namespace bulkhead::remote {
namespace {

class OldSse final : public Transport, public std::enable_shared_from_this<OldSse> {
 public:
  explicit OldSse(const Context& context) : context_(context) {}

  SendResult<> open(net::Deadline deadline) {
    const BridgeTarget& server = context_.origin.server();
    http::Outgoing request{.url = server.url, .deadline = deadline, .cancellation = &closing_};
    request.headers.add("Accept", http::kEventStreamType);
    auto response = context_.origin.send(std::move(request));
    if (!response) return SendFailure(response.error());
    if (!is_event_stream(response->head())) {
      return fail("{} offers no event stream (HTTP status {})", server.name, response->head().status);
    }
    reader_.emplace(*std::move(response), context_.message_limit);
    for (;;) {
      const std::optional<http::SseEvent> event = TRY(reader_->next(deadline));
      if (!event) return fail("the event stream of {} names no endpoint", server.name);
      if (event->type != "endpoint") continue;
      auto endpoint = net::resolve_url(server.url, trim(event->data));
      if (!endpoint || endpoint->origin() != server.url.origin()) {
        return fail_because(SendError::Cause::foreign_origin,
                            fmt::format("Refused the endpoint \"{}\" that {} named: it is not at the "
                                        "server's own origin (rule: url).",
                                        visible(event->data, 200), server.name));
      }
      endpoint_ = *std::move(endpoint);
      TRY(start_thread([self = shared_from_this()] { self->read_until_lost(); }));
      return {};
    }
  }

  SendResult<> send(Call& call) override {
    if (!begin_waiting(call))
      return fail_because(SendError::Cause::session_lost, "the server's event stream has ended");
    SendResult<> outcome = post_and_wait(call);
    const std::scoped_lock lock(mutex_);
    waiting_.erase(&call);
    return outcome;
  }

  void agree(std::string) override {}
  void listen() override {}
  void close(bool) override { closing_.cancel(); }

 private:
  bool begin_waiting(Call& call) {
    const std::scoped_lock lock(mutex_);
    if (!lost_) waiting_.insert(&call);
    return !lost_;
  }

  SendResult<> post_and_wait(Call& call) {
    if (call.finished) return {};
    auto response = post_message(context_.origin, {.url = endpoint_}, call);
    if (!response) return SendFailure(response.error());
    const int status = response->head().status;
    const std::string body = read_error_body(*response);
    if (status >= 300)
      return status_failure(context_.origin, response->head(), body,
                            status == 404 ? SendError::Cause::session_lost : SendError::Cause::other);
    if (!call.message.is_request()) return {};

    for (;;) {
      const auto left = std::min<net::Deadline::duration>(call.deadline - std::chrono::steady_clock::now(),
                                                          std::chrono::hours(24));
      if (left.count() <= 0) return lost_answer(context_.origin, Error{"", ETIMEDOUT});
      if (!call.cancellation.sleep(std::chrono::ceil<std::chrono::milliseconds>(left))) break;
    }
    if (call.finished) return {};
    const std::scoped_lock lock(mutex_);
    return lost_answer(context_.origin, *lost_);
  }

  void read_until_lost() {
    auto event = reader_->next(net::kNoDeadline);
    for (; event && *event; event = reader_->next(net::kNoDeadline)) {
      if (carries_message(**event)) context_.calls.deliver(std::move((*event)->data), nullptr);
    }
    reader_.reset();
    const std::scoped_lock lock(mutex_);
    lost_ = event ? Error{"its event stream ended"} : event.error();
    for (Call* call : waiting_) call->cancellation.cancel();
  }

  const Context context_;
  http::Cancellation closing_;
  std::optional<EventReader> reader_;
  net::Url endpoint_;
  std::mutex mutex_;
  std::set<Call*> waiting_;
  std::optional<Error> lost_;
};

}  // namespace

SendResult<std::shared_ptr<Transport>> open_old_sse(const Transport::Context& context,
                                                    net::Deadline deadline) {
  auto transport = std::make_shared<OldSse>(context);
  if (const auto opened = transport->open(deadline); !opened) return SendFailure(opened.error());
  return transport;
}

}  // namespace bulkhead::remote
