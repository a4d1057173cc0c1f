#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "lib/base/event_loop.h"
#include "lib/postgres/postgres_connection.h"

namespace bulkhead::serve {

// This replica's row in the database, and the users that are placed on it. A user is named by a keyed digest.
//
// A replica serves only while its lease holds. Once that has lapsed, another deletes the row, and with it the
// placements. Every write locks the row, so none can land after its user has moved.
class ReplicaLease {
 public:
  struct Placement {
    std::string user;
    bool is_here = false;
    std::string address;
  };

  ReplicaLease(postgres::Connection& database, std::string address, std::chrono::seconds length);

  // False if this replica has been evicted. The next call then begins a new lease, with no users.
  Result<bool> renew();
  Result<Strings> other_replicas();  // It first evicts those whose leases have lapsed.
  Result<> leave();

  // Those of `users` that have a place. With `takes`, any that had none gets one here.
  Result<std::vector<Placement>> place(Strings users, bool takes);
  Result<> release(const Strings& users);
  bool has(const std::string& user) const { return users_.contains(user); }

  // A statement may still be on its way. The next renewal keeps it from having any effect afterwards.
  void note_failure();
  bool is_in_doubt() const { return is_in_doubt_; }

  // A write must find, and lock, the row with this id and turn.
  postgres::Parameter id() const { return postgres::bytea(id_); }
  postgres::Parameter turn() const { return postgres::bigint(turn_); }

 private:
  Result<bool> has_all_placements();

  postgres::Connection& database_;
  std::string address_;
  std::chrono::seconds length_;
  std::string id_;
  int64_t turn_ = 0;
  bool has_row_ = false;
  bool has_left_ = false;
  bool is_in_doubt_ = true;
  Clock::time_point evicts_from_;
  std::set<std::string> users_;
};

}  // namespace bulkhead::serve
