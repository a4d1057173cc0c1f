#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "confined/front/refusal.h"
#include "lib/base/event_loop.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::serve {

// What would be lost if a sandbox were stopped, from least to most.
enum class SandboxUse {
  idle,
  listening,  // A client waits for its notifications.
  awaited,    // It has a task, a question or a call that a client may come back for.
  busy,       // A connected client waits for its answer.
};

// Decides which sandboxes run. At a limit, one that is not in use is stopped for another. If all are in use,
// the newcomer waits its turn, behind users who have fewer. A server that keeps failing to start is given
// longer and longer pauses.
class SandboxSlots {
 public:
  // It must call leave() before it is destroyed, and must not be destroyed during one of these calls.
  class Holder {
   public:
    virtual ~Holder() = default;
    virtual const std::string& user() const = 0;
    virtual const std::string& server() const = 0;
    virtual SandboxUse use() const = 0;
    virtual Clock::time_point last_used() const = 0;
    virtual void on_granted() = 0;
    virtual void on_refused(const Refusal& why) = 0;
    virtual void on_evicted() = 0;
  };

  SandboxSlots(EventLoop& loop, const policy::ServeLimits& limits) : loop_(loop), limits_(limits) {}

  void ask(Holder& holder);  // The answer may come at once.
  void leave(Holder& holder);
  // Sandboxes take time to stop, so no more are evicted while many have not yet closed this pipe.
  void await_exit(Fd from_gate);

  void note_failure(const Holder& holder, std::string reason);
  void note_success(const Holder& holder);

  // Whether it could start now at nobody's cost, and has not been failing.
  bool is_free_for(const Holder& holder) const;
  bool has_sandbox(const std::string& user) const { return count_of(user) > 0; }

 private:
  struct Waiter {
    Holder* holder;  // Null once it has left.
    Clock::time_point since;
    Clock::time_point moved_up;  // When one who came earlier last got a sandbox.
    size_t user_has = 0;
  };
  struct Candidate {
    Holder* holder;
    SandboxUse use;
  };
  struct Stopping {
    Fd from_gate;
    Watch watch;
    Timer deadline;
  };
  struct Failures {
    int count = 0;
    Clock::time_point next_start;
    std::string reason;
  };

  size_t count_of(const std::string& user) const;
  bool is_full_for(const std::string& user) const;
  bool has_own_share(const std::string& user) const { return count_of(user) >= limits_.sandboxes_per_user; }
  void order_waiters();
  void dispatch();
  std::vector<Candidate> find_candidates(Clock::time_point now) const;
  Holder* choose_victim(const Waiter& waiter, const std::vector<Candidate>& candidates,
                        Clock::time_point now) const;
  void grant(Holder& holder, Clock::time_point now);
  void refuse(Holder& holder, const Refusal& why);
  Refusal no_room(const std::string& user) const;

  EventLoop& loop_;
  const policy::ServeLimits& limits_;
  std::unordered_set<Holder*> running_;
  std::unordered_map<std::string, size_t> running_by_user_;
  std::list<Waiter> waiting_;
  std::list<Stopping> stopping_;
  std::map<std::pair<std::string, std::string>, Failures> failures_;  // By user and server.
  bool is_room_wanted_ = false;  // By a waiter whose user may have another sandbox.
  bool is_dispatching_ = false;
  Timer next_dispatch_;
};

}  // namespace bulkhead::serve
