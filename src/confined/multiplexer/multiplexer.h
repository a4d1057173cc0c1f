#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "confined/multiplexer/own_answers.h"
#include "confined/multiplexer/renaming.h"
#include "model/mcp/session_setup.h"

namespace bulkhead::multiplexer {

// What the token of one request allows, and which of those entries have a sandbox now.
struct Caller {
  Strings servers;
  std::set<std::string> running;
  // Whether an item of this listing may be shown. `name` is the server's own.
  std::function<bool(const std::string& server, mcp::MethodInfo listing, const std::string& name)> may_see;
};

// Something that the owner must do.
struct Action {
  enum class Kind {
    to_client,         // `server` is whose message it is; empty for the endpoint's own.
    request,           // Its answer, or an error in its place, goes to from_server().
    listen,            // A subscriptions/listen that lasts across sandboxes, and starts one.
    listen_passively,  // The same, but it starts none.
    cancel,
    tell,  // An answer to a server.
  };

  Kind kind = Kind::to_client;
  std::string server;
  std::string json;
  int64_t id = 0;
  mcp::MethodInfo method;
};
using Actions = std::vector<Action>;

// Makes several servers look like one, to one client of either era. The servers speak the client's era. It
// does no I/O and reads no clock.
//
// A request about a tool, a prompt, a resource or a task goes to its server, under the same id. A greeting or
// a listing goes to every server that the caller may use, and is answered without those that fail or are
// slow.
class Multiplexer {
 public:
  struct Options {
    mcp::Era era = mcp::Era::legacy;
    std::chrono::seconds patience{7};  // How long a silent server may hold up listings.
  };

  // The client's ids are positive integers from the same counter as `next_id`.
  Multiplexer(Renaming renaming, Options options, std::function<int64_t()> next_id);

  // `server` is the one that the request is about, or empty.
  Actions from_client(const mcp::Message& request, const std::string& server, const Caller& caller);
  Actions cancel(int64_t id);  // A request that is about no one server.
  // An answer must be to a request that this server was sent.
  Actions from_server(const std::string& server, const mcp::Message& message);
  Actions advance(std::chrono::seconds elapsed);

  // A client's answer to a server's request, as that server must get it.
  std::string answer_for(const std::string& server, const mcp::Message& answer) const;
  // The part of a session's setup that concerns one server, in its terms.
  mcp::SessionSetup setup_for(const std::string& server, const mcp::SessionSetup& setup) const;

 private:
  using Seconds = std::chrono::seconds;
  struct Item {
    std::string name;  // The server's own.
    std::string json;

    bool operator==(const Item&) const = default;
  };
  struct List {
    std::vector<Item> items;
    Seconds expires{};
  };
  struct Member {
    std::optional<std::set<std::string>> capabilities;  // Unknown until it has greeted.
    std::map<mcp::Method, List> lists;                  // The latest whole ones.
    size_t unanswered = 0;
    Seconds silent_since{};
    std::string failure;
    Seconds failed_at{};
    bool was_left_out = false;  // Of a listing, for that failure.
  };
  // One server's share in a Gathering.
  struct Part {
    Report report;
    std::vector<Item> items;
    size_t bytes = 0;
    size_t pages = 0;
    bool is_from_start = true;
    std::string cursor;  // Of the page that is next, as JSON text. Empty at either end of the list.
    int64_t asked = 0;   // The id of its open request.
  };
  // A request that several servers answer. Once the client has its answer, slow servers' parts go on.
  struct Gathering {
    mcp::Message request;
    mcp::MethodInfo method;  // What the servers are asked.
    Caller caller;
    std::vector<Part> parts;
    Seconds since{};
    bool is_answered = false;
  };
  struct Listen {
    std::set<std::string> notifications;
    std::map<int64_t, std::string> parts;  // Each server by the id of its own listen.
  };

  // In gathering.cc.
  void gather(const mcp::Message& request, mcp::MethodInfo method, const Caller& caller);
  bool settle_without_asking(const Gathering& gathering, Part& part);
  void ask(int64_t id, Gathering& gathering, Part& part);
  void on_part(int64_t id, const mcp::Message& answer);
  bool take_page(const Gathering& gathering, Part& part, json::Value result);
  void take_failure(const Gathering& gathering, Part& part, const mcp::Message& answer);
  void keep_list(const Gathering& gathering, const Part& part);
  void stop_asking(Part& part);
  void answer_when_ready(int64_t id);
  void answer(Gathering& gathering);
  mcp::Members list_members(Gathering& gathering, std::vector<Report>& reports);

  void set_log_level(const mcp::Message& request, const Caller& caller);
  void listen(const mcp::Message& request, const Caller& caller);
  void on_notification(const std::string& server, const mcp::Message& notification);
  void note_success(const std::string& server);
  void announce_change(const std::string& server, const mcp::ListKind& kind);
  void relay(const std::string& server, const mcp::Message& message, json::Splices splices = {});
  void to_client(std::string server, std::string json);

  Renaming renaming_;
  Options options_;
  std::function<int64_t()> next_id_;
  Seconds now_{};
  Actions actions_;
  std::map<std::string, Member> members_;
  std::map<int64_t, Gathering> gatherings_;  // By the client's id, as are the listens.
  std::map<int64_t, Listen> listens_;
  std::map<int64_t, int64_t> own_requests_;  // The client's id by ours. Zero if nobody waits.
  bool wants_warnings_ = true;
};

// Clients' own tasks are not offered to the servers, each of which could list and fetch the others'.
void remove_client_tasks(json::Value initialize_params, json::Splices& splices);

}  // namespace bulkhead::multiplexer
