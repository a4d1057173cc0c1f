#pragma once

#include <cstdint>
#include <expected>
#include <memory>
#include <ranges>
#include <string>
#include <unordered_map>

#include "confined/gate/approval_request.h"
#include "confined/gate/session_ports.h"

namespace bulkhead::gate {

// A request of the client's, from its arrival until it is answered or cancelled.
struct Exchange {
  mcp::Message request;  // Changed only by ExchangeTable::replace_request.
  uint64_t serial = 0;   // Unique in the session, unlike the id, which a client may use again.
  std::string subject;   // The tool, prompt or resource that it is about.
  uint64_t call = 0;     // Its number in the journal, if it is a call or asks about a call's task.
  journal::Origin origin;
  bool modern = false;           // It is of the revision that has no handshake.
  bool about_tool_call = false;  // Its answer may carry a tool's result.
  bool has_listed = false;       // The server's definitions were fetched for it. That is done only once.
  bool awaits_server = false;    // It arrived while no server was ready.
  bool at_server = false;        // It was forwarded, and the server has not answered.
  bool acknowledged = false;     // It is a subscription, which the server has confirmed.
  ApprovalRequest approved;      // What the user was asked about it, for a later round of the same call.
  std::string question_id;       // Of our elicitation about it.
  std::unique_ptr<Scheduler::Timeout> deadline;
  bool awaits_listing = false;  // The gate is fetching the server's definitions for it.
  bool went_to_outdated_server = false;
  Clock::time_point sent;  // When it was last forwarded.
  Clock::time_point arrived;

  // Our question can be the answer to a modern request that the server is still working on. The client then
  // repeats it under another id, and the server's answer goes to that.
  bool awaits_repetition = false;
  std::string repeated_id;  // As JSON text.

  journal::Context context() const { return {.call = call, .tool = subject, .origin = &origin}; }
};

// The open exchanges. No two have the same id, their number and their size are bounded, and an Exchange keeps
// its address until it is closed.
class ExchangeTable {
 public:
  struct Limits {
    size_t count = 65536;
    size_t bytes = size_t{512} << 20;  // One request may take the total past this.
  };
  enum class Rejection { full, id_in_use };

  // How a callback refers to an exchange, which may be closed before the callback runs.
  struct Handle {
    explicit Handle(const Exchange& exchange)
        : key(mcp::id_key(exchange.request.id())), serial(exchange.serial) {}
    std::string key;
    uint64_t serial;
  };

  explicit ExchangeTable(Limits limits) : limits_(limits) {}

  // Moves from `request` only if it succeeds.
  std::expected<Exchange*, Rejection> open(mcp::Message& request);
  void replace_request(Exchange& exchange, mcp::Message request);  // With one of the same id.
  void close(Exchange& exchange);

  // Null if there is none. A Handle never finds a later request that has the same id.
  Exchange* find(const std::string& id_key);
  Exchange* find(const Handle& handle);

  // That which the client repeated under this id, or null.
  Exchange* find_repeated(json::Value id);

  auto all() { return std::views::values(exchanges_); }
  auto all() const { return std::views::values(exchanges_); }
  size_t size() const { return exchanges_.size(); }

  // The latest call that the server is working on. Events that name no call are attributed to it.
  journal::Context call_under_way();
  Exchange* latest_call();

 private:
  Limits limits_;
  std::unordered_map<std::string, Exchange> exchanges_;  // By mcp::id_key.
  size_t bytes_ = 0;
  uint64_t serials_ = 0;
};

}  // namespace bulkhead::gate
