#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "confined/front/access.h"
#include "confined/replica/user_records.h"
#include "lib/base/hash.h"
#include "lib/json/splices.h"

namespace bulkhead::serve {

// The task ids and request states that one backend has given out. A client sees only handles for them, which
// cannot be guessed, expire, and mean nothing to any other backend, however careless the server is. They are
// among the user's records, so they still lead to a remote server's work after its sandbox has gone.
//
// Times are in Unix seconds.
class Handles {
 public:
  struct Restored {
    std::optional<Need> task;  // What began the task that the request is about.
    std::string state_key;     // The record of the request state that it used up, for put_back().
    std::string state_value;
  };

  Handles(const policy::ServeLimits& limits, UserRecords& records, std::string scope);

  // Turns a client's handles back into the server's values. A request state works once, and only for the
  // request that it came from. A task needs a permit for the call that began it.
  Result<Restored> restore(const mcp::Message& message, const Permit& permit, int64_t now,
                           json::Splices& splices);
  void put_back(const Restored& restored);  // The request was never sent.

  // Notes what the answer of `server` gives out, and returns the handle of a new task. Call it before
  // substitute().
  std::optional<std::string> issue(const mcp::Message& request, const Need& need, const std::string& server,
                                   const mcp::Message& answer, int64_t now, json::Splices& splices);

  // Puts handles in place of task ids, and takes other people's tasks out of a list. False if the message is
  // a notification about a task that `permit` does not cover.
  bool substitute(const mcp::Message& message, const Permit& permit, int64_t now,
                  json::Splices& splices) const;

  // What a token must allow to read this notification, if it is about a task.
  std::optional<Need> need_for(const mcp::Message& notification, int64_t now) const;

  // Whether a task may still be running in the server's sandbox, or a client may still come back with input.
  bool awaits_client(const std::string& server, int64_t now) const;
  bool is_running(const std::string& task_handle) const { return awaited_.contains(task_handle); }
  void forget_sandbox(const std::string& server);

 private:
  struct Task {
    std::string handle;
    std::string id;  // JSON text.
    Need need;
  };
  struct Awaited {
    std::string server;
    int64_t expires = 0;
  };

  std::string place_of(json::Value task_id) const;
  std::string new_handle(json::Value task_id) const;
  std::optional<Task> find_task(std::string_view place, int64_t now) const;
  Result<> restore_state(const mcp::Message& request, int64_t now, json::Splices& splices,
                         Restored& restored);
  void make_room(int64_t now);

  const policy::ServeLimits& limits_;
  UserRecords& records_;
  std::string scope_;
  Hmac key_;
  std::map<std::string, Awaited> awaited_;  // By handle.
  size_t issued_ = 0;
};

}  // namespace bulkhead::serve
