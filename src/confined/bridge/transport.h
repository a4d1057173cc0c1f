#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "confined/bridge/calls.h"
#include "confined/bridge/origin_client.h"

namespace bulkhead::remote {

// One session with the server. A lost one is replaced by a new Transport. Any thread may use it.
class Transport {
 public:
  struct Context {
    OriginClient& origin;
    Calls& calls;
    size_t message_limit;
  };

  virtual ~Transport() = default;

  // Returns once the message is accepted or, for a request, once the call is finished.
  virtual SendResult<> send(Call& call) = 0;

  virtual void agree(std::string revision) = 0;  // `initialize` was answered.
  virtual void listen() = 0;                     // The handshake is complete.
  virtual void close(bool tell_server) = 0;
};

std::shared_ptr<Transport> make_streamable(const Transport::Context& context);
SendResult<std::shared_ptr<Transport>> open_old_sse(const Transport::Context& context,
                                                    net::Deadline deadline);

// Posts the call's message. The error says whether it may have run.
SendResult<http::Incoming> post_message(OriginClient& origin, http::Outgoing request, const Call& call);

// For a request that reached the server and got no answer.
Failure lost_answer(const OriginClient& origin, const Error& cause);

// The start of an error response's body, which is the server's text.
std::string read_error_body(http::Incoming& response);
SendFailure status_failure(const OriginClient& origin, const http::Head& head, std::string_view body,
                           SendError::Cause cause);

// Runs `body` on a thread that nobody joins.
Result<> start_thread(std::function<void()> body);

}  // namespace bulkhead::remote
