#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "lib/base/event_loop.h"
#include "lib/base/outbox.h"
#include "model/accounts/account_messages.h"

namespace bulkhead::serve {

// Has the supervisor start a helper that reads the first pipe and writes the second.
using HelperLauncher = std::function<Result<>(Fd input, Fd output)>;

// The account helpers that are at work. Each request has one of its own, and goes straight to it, so that the
// supervisor never holds a credential.
class AccountHelpers {
 public:
  using Done = std::function<void(accounts::AccountAnswer)>;

  static constexpr size_t kMost = 24;
  static constexpr size_t kMostForOneUser = 4;
  static constexpr size_t kMostForStrangers = 8;  // All of them together.

  AccountHelpers(EventLoop& loop, HelperLauncher launcher) : loop_(loop), launcher_(std::move(launcher)) {}

  // Calls `done` once, possibly before it returns.
  void ask(const accounts::AccountRequest& request, Done done);

 private:
  struct Call {
    std::string user;
    Done done;
    std::optional<Outbox> to_helper;
    Fd from_helper;
    std::string answer;
    Watch readable;
  };

  bool has_room(const std::string& user) const;
  Result<> start(Call& call, const accounts::AccountRequest& request) const;
  void read(uint64_t id);

  EventLoop& loop_;
  HelperLauncher launcher_;
  std::map<uint64_t, Call> calls_;
  uint64_t next_id_ = 1;
};

int http_status(accounts::Objection objection);

}  // namespace bulkhead::serve
