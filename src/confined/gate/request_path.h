#pragma once

#include <cstdint>

#include "confined/gate/answer_path.h"

namespace bulkhead::gate {

// The client's requests. Each is compared with the pinned definitions and goes through the checks, and is
// then forwarded, refused, or put to the user. One that had to wait starts again from admit(), so it is
// always checked against the policy that is in force when it is forwarded.
class RequestPath {
 public:
  struct Parts {
    const PolicySnapshot& policy;
    const Checklist& checks;  // Those for the client's messages.
    Scheduler& scheduler;
    MonitorPort& monitor;
    ClientConnection& client;
    ServerConnection& server;
    Reporter& reporter;
    Approvals& approvals;
    CatalogSet& catalogs;
    ExchangeTable& exchanges;
    const TaskTable& tasks;
    ExchangeReplies& replies;
    ExchangeQuestions& questions;
    GrantQuestions& grants;
    CallForms& forms;
    CallFiles& files;
    AnswerPath& answers;
  };

  explicit RequestPath(const Parts& parts) : parts_(parts) {}

  void take(mcp::Message request);

  // Admits the requests that came while no server was ready, in the order of their arrival.
  void resume_waiting();

  // Asks a replacement for the resources that the client has subscribed to, as far as the policy still
  // allows.
  void subscribe_again();

 private:
  void reject(const mcp::Message& request, ExchangeTable::Rejection rejection);
  void classify(Exchange& exchange);
  void admit(Exchange& exchange);
  void list_then_admit(Exchange& exchange, Catalog& catalog);
  void forward(Exchange& exchange, const mcp::Message& request, const MessageContext& context);
  void start_deadline(Exchange& exchange, uint64_t seconds);

  Parts parts_;
  uint64_t calls_ = 0;
};

}  // namespace bulkhead::gate
