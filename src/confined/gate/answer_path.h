#pragma once

#include <map>

#include "confined/gate/catalog_set.h"
#include "confined/gate/exchange_questions.h"
#include "confined/gate/grant_questions.h"
#include "confined/gate/late_tools.h"
#include "confined/gate/server_connection.h"
#include "confined/gate/task_table.h"
#include "confined/gate/write_questions.h"
#include "model/mcp/page_walk.h"

namespace bulkhead::gate {

// The server's answers to the client's requests. Listings and greetings are compared with the lock; then
// every answer goes through the checks, and is delivered, refused, or held for the user.
class AnswerPath {
 public:
  struct Parts {
    const PolicySnapshot& policy;
    const Checklist& checks;  // Those for the server's messages.
    ClientConnection& client;
    ServerConnection& server;
    Reporter& reporter;
    Approvals& approvals;
    CatalogSet& catalogs;
    ExchangeTable& exchanges;
    TaskTable& tasks;
    HeldAnswers& held;
    ExchangeReplies& replies;
    ExchangeQuestions& questions;
    GrantQuestions& grants;
    LateTools& late_tools;
    CallFiles& files;
    WriteQuestions& writes;
  };

  explicit AnswerPath(const Parts& parts) : parts_(parts) {}

  void take(mcp::Message answer);

  // Ends the exchange with the answer that is held for the same request, if there is one and it is approved.
  bool try_release_held(Exchange& exchange);
  // The same after the user's yes, with a refusal if the answer has been dropped in the meantime.
  void release_held(Exchange& exchange);

  // Gives the client this answer, with the lines that explain it. It may have to wait for a question.
  void conclude(Exchange& exchange, const mcp::Message& answer);

 private:
  void settle_writes(Exchange& exchange, const mcp::Message& answer, const Strings& lines);
  void send_with(Exchange& exchange, const mcp::Message& answer, const Strings& lines);
  void add_lines_and_send(Exchange& exchange, const mcp::Message& answer, const Strings& lines);
  void end_endless_list(const mcp::Message& request, mcp::Message& answer);
  void take_listing(Exchange& exchange, Catalog& catalog, mcp::Message answer);
  void review_listing(Exchange& exchange, Catalog& catalog, const mcp::Message& answer);
  void send_listing(Exchange& exchange, const Catalog& catalog, const mcp::Message& answer);
  void review_greeting(Exchange& exchange, const mcp::Message& answer);
  void rewrite_and_check(Exchange& exchange, const mcp::Message& answer, const json::Splices& splices);
  void check(Exchange& exchange, const mcp::Message& answer);
  void deliver(Exchange& exchange, const mcp::Message& answer);

  Parts parts_;
  std::map<mcp::Method, mcp::PageWalk> walks_;  // The client's way through each list.
};

}  // namespace bulkhead::gate
