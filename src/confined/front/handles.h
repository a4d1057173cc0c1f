#pragma once

#include <map>
#include <string>

#include "confined/front/access.h"
#include "lib/base/event_loop.h"
#include "lib/base/hash.h"
#include "lib/json/splices.h"

namespace bulkhead::serve {

// The task ids and request states that one backend has given out. A client sees only handles for them, which
// cannot be guessed, expire, and mean nothing to any other backend, however careless the server is.
class Handles {
 public:
  explicit Handles(const policy::ServeLimits& limits) : limits_(limits), key_(random_bytes(32)) {}

  // Turns a client's handles back into the server's values. A request state works once, and only for the
  // request that it came from. A task needs a permit for the call that began it.
  Result<> restore(const mcp::Message& message, const Permit& permit, Clock::time_point now,
                   json::Splices& splices);

  // Notes what an answer gives out. Call it before substitute().
  void issue(const mcp::Message& request, const mcp::Message& answer, Clock::time_point now,
             json::Splices& splices);

  // Puts handles in place of task ids, and takes other people's tasks out of a list. False if the message is
  // a notification about a task that `permit` does not cover.
  bool substitute(const mcp::Message& message, const Permit& permit, Clock::time_point now,
                  json::Splices& splices) const;

  // Whether a task may still be running, or a client may still come back with input.
  bool awaits_client(Clock::time_point now) const;

 private:
  struct Task {
    std::string id;  // JSON text.
    Need need;
    Clock::time_point expires;
    bool finished = false;
  };
  struct State {
    std::string digest;
    Clock::time_point expires;
  };

  std::string handle_of(json::Value task_id) const;
  const Task* find_task(const std::string& handle, const Permit& permit, Clock::time_point now) const;
  Result<> restore_state(const mcp::Message& request, Clock::time_point now, json::Splices& splices);

  const policy::ServeLimits& limits_;
  Hmac key_;
  std::map<std::string, Task> tasks_;
  std::map<std::string, State> states_;
};

}  // namespace bulkhead::serve
