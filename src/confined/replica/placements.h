#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "confined/replica/flow_mirror.h"
#include "confined/replica/user_records.h"
#include "lib/base/event_loop.h"
#include "lib/ipc/channel.h"

namespace bulkhead::serve {

// Where a user's requests are served. With neither member set, no replica has the user, and this one takes
// none.
struct Place {
  std::shared_ptr<UserRecords> records;  // If it is here.
  std::string address;                   // Otherwise the link address of that replica.
};

// The front's side of the record process: which users are placed here, their records, and this replica's
// lease. One batch is under way at a time, so whatever changes meanwhile shares the next write.
class Placements {
 public:
  using OnPlace = std::function<void(const Result<Place>&)>;

  struct Handlers {
    // The user must no longer be served here.
    std::function<void(const std::string& user, std::string_view why)> on_lost;
    std::function<void(const Strings& addresses)> on_replicas;  // The others that hold a lease.
    std::function<void(const Error&)> on_broken;                // The record process has gone.
  };

  // With no `lease` the state is local: this is the only replica, and the flow state needs no copy.
  Placements(EventLoop& loop, ipc::Channel channel, std::optional<Clock::duration> lease, Handlers handlers);

  // Null unless the user is placed here, and the lease holds.
  std::shared_ptr<UserRecords> use_here(const std::string& user);
  // Takes the user if no replica has. It may call back at once.
  void find(const std::string& user, OnPlace done);
  void doubt(const std::string& user) {
    elsewhere_.erase(user);
  }  // The replica that was named did not serve.

  // Gives up each user here that is `due`, once their changes are stored.
  void release_if(const std::function<bool(const std::string& user, Clock::duration unused)>& due,
                  std::string_view why);
  void release(const std::string& user, std::string_view why);

  bool is_awaited(const std::string& user) const;  // Something waits for their records to be stored.

  void take_no_users() { takes_users_ = false; }
  void leave(std::function<void()> done);  // Ends the lease, or gives up trying.

  bool has_connected() const { return !lease_ || lease_end_ != Clock::time_point(); }
  bool is_down() const { return is_down_; }  // It has failed for so long that waiting is not worth while.
  size_t users_here() const { return here_.size(); }
  const Strings& other_replicas() const { return other_replicas_; }
  uint64_t writes() const { return writes_; }
  uint64_t failures() const { return failures_; }

 private:
  struct Local {
    std::shared_ptr<UserRecords> records;
    std::optional<FlowMirror> flow;
    Clock::time_point last_used;
    bool is_leaving = false;  // It is released with its next write.
  };

  bool holds_lease() const { return !lease_ || Clock::now() < lease_end_; }
  void beat();
  void send_soon();
  void send_batch();
  void add_changes(messages::RecordBatch& batch);
  void receive();
  void take_outcome(messages::BatchOutcome outcome);
  void take_failure(const Error& error);
  void fail_all_waiting();
  Result<Place> take_place(messages::UserPlace place);
  void lose_all(std::string_view why);

  EventLoop& loop_;
  ipc::Channel channel_;
  std::optional<Clock::duration> lease_;
  Handlers handlers_;
  Watch watch_;
  Timer next_batch_;
  Timer next_beat_;
  Timer patience_;  // Runs from the first batch that has not succeeded.

  std::unordered_map<std::string, Local> here_;
  std::unordered_map<std::string, std::string> elsewhere_;
  std::map<std::string, std::vector<OnPlace>> claims_;
  std::set<std::string> changed_;
  bool takes_users_ = true;
  bool renewal_due_ = false;
  std::function<void()> on_left_;

  std::optional<messages::RecordBatch> sent_;  // Without its records.
  Clock::time_point sent_at_;
  Clock::time_point lease_end_;
  bool has_just_failed_ = false;
  std::string trouble_;  // The last failure, until a batch succeeds that has held no changes back.
  bool is_down_ = false;
  Strings other_replicas_;
  uint64_t writes_ = 0;
  uint64_t failures_ = 0;
};

}  // namespace bulkhead::serve
