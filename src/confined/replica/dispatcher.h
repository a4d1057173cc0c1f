#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "confined/replica/forwarder.h"
#include "confined/replica/placements.h"
#include "confined/replica/replica_counts.h"

namespace bulkhead::serve {

// Brings each authenticated request to its user's replica, and holds it while that user moves. It also gives
// up users: those that are idle, and all of them when this replica drains.
class Dispatcher {
 public:
  struct Settings {
    std::optional<net::SharedKeyTls> link;  // Unset with local state.
    std::chrono::seconds lease{};
    std::chrono::seconds idle{};
    std::chrono::seconds drain{};
  };

  // The part of the front that serves the users here.
  struct Local {
    std::function<void(http::Request, const http::Reply&, std::shared_ptr<UserRecords>)> serve;
    std::function<bool(const std::string& user)> has_open_calls;
    std::function<bool(const std::string& user)> has_sandbox;
    std::function<void(const std::string& user, std::string_view why)> release;
    std::function<void(const Error&)> on_broken;
  };

  enum class From { client, replica };

  Dispatcher(EventLoop& loop, ipc::Channel records, Settings settings, Local local);

  void dispatch(const std::string& user, http::Request request, const http::Reply& reply, From from);

  // With shared state: hands each user over as soon as they have no open call, and then ends the lease.
  void hand_over(std::function<void()> done);
  // Fails all that is still open, and calls back once what can be stored is.
  void finish(std::string_view why, std::function<void()> done);

  bool has_connected() const { return placements_.has_connected(); }
  ReplicaCounts counts() const;

 private:
  struct Held {
    std::string user;
    std::shared_ptr<http::Request> request;
    http::Reply reply;
    From from = From::client;
    Clock::time_point deadline;
    int tries = 0;
  };

  bool is_busy(const std::string& user) const;
  bool must_move_first(const std::string& user, const http::Request& request);
  void attempt(const Held& held);
  void go_to(const Held& held, const Result<Place>& place);
  void try_again(Held held);
  void release_idle();
  void hand_over_step();

  EventLoop& loop_;
  Settings settings_;
  Local local_;
  std::optional<Forwarder> forwarder_;
  Placements placements_;
  std::map<uint64_t, Timer> retries_;
  uint64_t next_retry_ = 0;
  uint64_t forwarded_ = 0;
  Timer next_sweep_;

  std::optional<Clock::time_point> draining_since_;
  std::function<void()> on_handed_over_;
  bool is_finished_ = false;
};

}  // namespace bulkhead::serve
