#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "confined/gate/approval_rounds.h"
#include "confined/gate/catalog.h"
#include "confined/gate/peer.h"
#include "confined/gate/upstream.h"
#include "model/policy/policy.h"

namespace bulkhead::gate {

// One client and one server. It owns all that has state: ids, listing before a first call, waiting for the
// user. Every message takes one of these paths, each through its direction's checks:
//
//   session_requests.cc   the client's request  -> the server
//   session_answers.cc    the server's answer   -> the client
//   session_messages.cc   the server's requests, the client's answers, and notifications
//
// session.cc has its start, its end, and back-pressure.
class Session {
 public:
  struct Parts {
    EventLoop& loop;
    const policy::Entry& entry;
    const std::string& user;  // Under `serve`; otherwise empty.
    Peer& client;
    MonitorLink& monitor;
    Reporter& reporter;
    const Checklists& checks;
  };

  explicit Session(const Parts& parts);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Starts the server, and runs until it or the client has gone. An error is news that the client has not
  // had yet: the server ended before the two had met.
  Result<> run();

 private:
  // A request of the client's, from its arrival to its answer.
  struct Exchange {
    mcp::Message request;
    std::string subject;
    uint64_t serial = 0;
    uint64_t call = 0;  // Its number in the journal, if it is a call.
    journal::Origin origin;
    bool modern = false;
    bool about_tool_call = false;
    bool listed_for_it = false;
    bool at_server = false;
    bool acknowledged = false;  // Of a subscription.
    Petition approved;
    std::string question_id;  // Of our elicitation about it.
    Timer deadline;
  };
  struct ServerRequest {
    std::string method;
    std::string question_id;  // Of our elicitation about it.
    size_t bytes_held = 0;    // While that is open.
  };
  struct Task {
    std::string subject;
    uint64_t call = 0;
  };
  struct HeldAnswer {
    mcp::Message answer;
    Petition petition;
    Clock::time_point expiry;
  };
  using Resume = std::function<void(Exchange&)>;
  using Shared = std::shared_ptr<const mcp::Message>;
  enum class Side { client, server };

  // session.cc
  Result<> start_server();
  void take_from_client(mcp::Message message);
  void take_from_server(mcp::Message message);
  void take_log(std::string line);
  std::string last_output();
  void take_lock_change();
  void announce_change(const Catalog& catalog);
  void regulate();
  void wind_down();
  void end(const std::string& how);
  void report(const std::vector<Event>& notes, const journal::Context& context);
  static journal::Context context_of(const Exchange& exchange);
  journal::Context call_under_way() const;

  // session_requests.cc
  void open_exchange(mcp::Message request);
  void learn_about_client(Exchange& exchange);
  void admit(Exchange& exchange);
  void proceed_after_yes(Exchange& exchange, const Petition& petition);
  Catalog* catalog_for(const Exchange& exchange);
  void forward(Exchange& exchange, const mcp::Message& request, const Circumstances& circumstances);
  void ask(Exchange& exchange, const Petition& petition);
  void refuse(Exchange& exchange, const Event& event);

  void decline(Exchange& exchange, const Petition& petition);
  void finish(Exchange& exchange, const mcp::Message& answer);
  void drop(Exchange& exchange);
  std::function<void(const Resume&)> later(const Exchange& exchange);

  // session_answers.cc
  void take_answer(mcp::Message answer);
  static bool is_whole_list(const Exchange& exchange, const mcp::Message& answer);
  void review_listing(Exchange& exchange, Catalog& catalog, const mcp::Message& answer);
  void review_greeting(Exchange& exchange, const mcp::Message& answer);
  void check_answer(Exchange& exchange, const mcp::Message& answer, const json::Splices& splices = {});
  bool release_held_answer(Exchange& exchange);
  void deliver(Exchange& exchange, const mcp::Message& answer);
  void note_task(const Exchange& exchange, json::Value result);

  // session_messages.cc
  void take_server_request(mcp::Message request);
  bool withdraw_server_request(const std::string& key);
  void take_client_answer(mcp::Message answer);
  void take_notification(Side from, mcp::Message notification);
  void note_acknowledgement(mcp::Message& notification);
  void pass_along(Side from, const Shared& message, const std::string& method);
  void ask_about(Side from, const Shared& message, const std::string& method, const Petition& petition);
  void turn_back(Side from, const mcp::Message& message, const Event& event);

  EventLoop& loop_;
  const policy::Entry& entry_;
  const std::string& user_;
  Peer& client_;
  MonitorLink& monitor_;
  Reporter& reporter_;
  const Checklists& checks_;
  std::unique_ptr<Upstream> server_;

  std::string client_identity_;
  bool client_shows_forms_ = false;  // From its handshake.
  bool has_met_ = false;             // The server has given the client a result.
  bool shook_hands_ = false;

  OwnRequests to_client_;
  OwnRequests to_server_;
  Catalog tools_;
  Catalog prompts_;
  Catalog instructions_;
  Approvals approvals_;
  ApprovalRounds rounds_;

  std::unordered_map<std::string, Exchange> exchanges_;   // By mcp::id_key.
  std::map<std::string, ServerRequest> server_requests_;  // Likewise.
  std::map<std::string, Clock::time_point> withdrawn_;    // Those that it cancelled, with their expiry.
  std::map<std::string, HeldAnswer> held_;                // By the request's fingerprint.
  std::map<std::string, Task> tasks_;
  std::deque<std::string> task_order_;
  uint64_t serials_ = 0;
  uint64_t calls_ = 0;
  size_t bytes_in_exchanges_ = 0;

  std::deque<std::string> last_log_lines_;
  std::string end_reason_;
  bool greeting_failed_ = false;
  bool winding_down_ = false;
  Timer last_chance_;
};

}  // namespace bulkhead::gate
