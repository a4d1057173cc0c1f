#pragma once

#include <string>
#include <string_view>

#include "confined/gate/call_files.h"
#include "confined/gate/client_connection.h"
#include "confined/gate/exchange_table.h"
#include "confined/gate/reporter.h"

namespace bulkhead::gate {

// The only ways in which an exchange ends. Each destroys it, so a request is answered at most once.
class ExchangeReplies {
 public:
  ExchangeReplies(ClientConnection& client, ExchangeTable& exchanges, Reporter& reporter, CallFiles& files)
      : client_(client), exchanges_(exchanges), reporter_(reporter), files_(files) {}

  void answer(Exchange& exchange, const mcp::Message& answer);
  // Journals the refusal, and answers with it: as a failed tool result where possible, which the model reads.
  void refuse(Exchange& exchange, const Event& event);
  // Answers the client with a question of ours, and keeps the exchange until the client repeats its request.
  void hand_back(Exchange& exchange, const mcp::Message& question);

  // Without an answer, after a cancellation.
  void drop(Exchange& exchange);

 private:
  void send(const Exchange& exchange, const mcp::Message& answer);
  void send_refusal(Exchange& exchange, const mcp::Message& answer, const Rule& rule);
  void record_end(const Exchange& exchange, std::string_view error, const Rule& rule);
  void close(Exchange& exchange);

  ClientConnection& client_;
  ExchangeTable& exchanges_;
  Reporter& reporter_;
  CallFiles& files_;
  std::string protocol_;  // The revision that the handshake settled, if answers are recorded.
};

}  // namespace bulkhead::gate
