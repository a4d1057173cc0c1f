#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "confined/gate/session_ports.h"
#include "model/mcp/message.h"

namespace bulkhead::gate {

// Requests that the gate itself makes of one peer. Their ids start with random text that the other peer never
// sees, so that it can neither answer nor collide with them.
class OwnRequests {
 public:
  using Send = std::function<void(const mcp::Message&)>;
  using OnAnswer = std::function<void(Result<mcp::Message>)>;  // Only a result is a success.

  OwnRequests(Scheduler& scheduler, Send send);

  std::string request(mcp::Method method, std::string_view params, Clock::duration timeout,
                      OnAnswer on_answer);
  void cancel(const std::string& id);      // Tells the peer, and never calls back.
  void forget_all() { waiting_.clear(); }  // The peer has gone. It never calls back either.
  void notify(const mcp::Message& notification) { send_(notification); }

  // Takes the answer if it is to one of these requests.
  bool take(mcp::Message& answer);

 private:
  struct Waiting {
    OnAnswer on_answer;
    std::unique_ptr<Scheduler::Timeout> deadline;
  };

  Scheduler& scheduler_;
  Send send_;
  std::string prefix_;
  uint64_t count_ = 0;
  std::map<std::string, Waiting> waiting_;
};

}  // namespace bulkhead::gate
