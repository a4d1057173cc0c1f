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

  static constexpr size_t kMostOfOneKind = 8;
  static constexpr size_t kMostForOneUser = 4;

  AccountHelpers(EventLoop& loop, HelperLauncher launcher) : loop_(loop), launcher_(std::move(launcher)) {}

  // Calls `done` once, possibly before it returns.
  void ask(const accounts::AccountRequest& request, Done done);

 private:
  // Anybody can write a user's name into a cookie, so a visitor takes no room from that user.
  struct Asker {
    enum class Kind { stranger, visitor, token_holder };

    Kind kind = Kind::stranger;
    std::string name;
  };

  struct Call {
    Asker asker;
    Done done;
    std::optional<Outbox> to_helper;
    Fd from_helper;
    std::string answer;
    Watch readable;
  };

  static Asker asker_of(const accounts::AccountRequest& request);
  bool has_room(const Asker& asker) const;
  Result<> start(Call& call, const accounts::AccountRequest& request) const;
  void read(uint64_t id);

  EventLoop& loop_;
  HelperLauncher launcher_;
  std::map<uint64_t, Call> calls_;
  uint64_t next_id_ = 1;
};

int http_status(accounts::Objection objection);

}  // namespace bulkhead::serve
