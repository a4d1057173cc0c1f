#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "confined/gate/approval_form.h"
#include "confined/gate/approval_rounds.h"
#include "confined/gate/exchange_replies.h"
#include "confined/gate/server_connection.h"

namespace bulkhead::gate {

// Puts a form to the user about a request that the server already has, or has answered. Where the form must
// be that request's result, the client's repetition is joined to the first request, and never forwarded.
class CallForms {
 public:
  struct Parts {
    Scheduler& scheduler;
    ClientConnection& client;
    ServerConnection& server;
    ExchangeTable& exchanges;
    ExchangeReplies& replies;
  };
  using OnAnswer = std::function<void(const FormAnswer&)>;  // Also called when none comes in time.

  explicit CallForms(const Parts& parts) : parts_(parts), rounds_(parts.scheduler) {}

  // Returns the id by which OwnRequests::cancel closes an elicitation. A round has none.
  std::string put(Exchange& exchange, Asking way, const std::string& form, OnAnswer on_answer);

  // Whether this is a repeated request that brings the answer to such a form.
  bool is_reply(const mcp::Message& request) const { return rounds_.is_reply(request); }
  void take_reply(const mcp::Message& request);

 private:
  struct Round {
    ExchangeTable::Handle handle;
    OnAnswer on_answer;
    std::unique_ptr<Scheduler::Timeout> deadline;
  };

  void abandon(const std::string& key);

  Parts parts_;
  ApprovalRounds rounds_;
  std::map<std::string, Round> open_;
  uint64_t count_ = 0;
};

}  // namespace bulkhead::gate
