#pragma once

#include <functional>
#include <map>
#include <string>

#include "lib/base/event_loop.h"
#include "model/mcp/message.h"

namespace bulkhead::gate {

// Requests that the gate itself makes of one peer. Their ids start with random text that the other peer never
// sees, so that it can neither answer nor collide with them.
class OwnRequests {
 public:
  using Send = std::function<void(const mcp::Message&)>;
  using OnAnswer = std::function<void(Result<mcp::Message>)>;  // Only a result is a success.

  OwnRequests(EventLoop& loop, Send send);

  std::string request(std::string_view method, std::string_view params, Clock::duration patience,
                      OnAnswer on_answer);
  void cancel(const std::string& id);  // Tells the peer, and never calls back.

  // Takes the answer if it is to one of these requests.
  bool take(mcp::Message& answer);
  bool empty() const { return waiting_.empty(); }

 private:
  struct Waiting {
    OnAnswer on_answer;
    Timer deadline;
  };

  EventLoop& loop_;
  Send send_;
  std::string prefix_;
  uint64_t count_ = 0;
  std::map<std::string, Waiting> waiting_;
};

mcp::Message make_cancellation(std::string_view id, std::string_view reason);

}  // namespace bulkhead::gate
