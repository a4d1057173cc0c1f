#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "confined/bridge/send_error.h"
#include "lib/http/cookie_jar.h"
#include "lib/http/http_client.h"
#include "lib/http/sse.h"
#include "lib/ipc/channel.h"
#include "model/events/event.h"
#include "model/remote/keeper_messages.h"

namespace bulkhead::remote {

// HTTP to the entry's own origin, with its headers, token and cookies. Any thread may use it.
class OriginClient {
 public:
  OriginClient(BridgeTarget server, net::Settings settings, net::Resolver resolver, ipc::Channel keeper,
               int events)
      : server_(std::move(server)),
        client_(std::move(settings), std::move(resolver)),
        keeper_(std::move(keeper)),
        events_(events) {}

  const BridgeTarget& server() const { return server_; }

  // Sends again only what the server turned away unread: for a newer token, after the short wait that a 429
  // asks for, or to follow a 307 or 308. `sent` tells whether a request that failed may have run.
  SendResult<http::Incoming> send(http::Outgoing request, bool* sent = nullptr);

  // Removes our credentials from text that came from the server.
  void conceal(std::string& text) const;

 private:
  Result<http::Incoming> send_with_cookies(http::Outgoing request, bool* sent);
  Result<http::Incoming> send_patiently(const http::Outgoing& request, bool* sent);
  SendResult<std::string> token(const TokenQuestion& question);
  Result<Access> ask_keeper(const TokenQuestion& question) const;
  SendResult<net::Url> redirect_target(const net::Url& from, const http::Head& head);
  SendFailure not_authorized(const http::Head& head, const auth::Challenge& challenge, bool had_token);
  SendFailure refuse(Event event, SendError::Cause cause);
  bool uses_tokens() const;

  const BridgeTarget server_;
  http::Client client_;

  std::mutex asking_;  // Guards the next two.
  ipc::Channel keeper_;
  std::optional<Access> access_;

  int events_;
  mutable std::mutex mutex_;  // Guards the next three.

  http::CookieJar cookies_;
  Strings recent_tokens_;
  Event last_event_;
};

// The events of one response, one at a time.
class EventReader {
 public:
  EventReader(http::Incoming response, size_t limit) : response_(std::move(response)), parser_(limit) {}

  Result<std::optional<http::SseEvent>> next(net::Deadline deadline);  // Empty at the stream's end.

 private:
  http::Incoming response_;
  http::SseParser parser_;
  std::vector<http::SseEvent> ready_;
  size_t taken_ = 0;
};

bool is_event_stream(const http::Head& head);
bool carries_message(const http::SseEvent& event);

}  // namespace bulkhead::remote
