#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "lib/base/fd.h"
#include "lib/sandbox/attempt.h"
#include "lib/sandbox/call_listener.h"

namespace bulkhead::sandbox {

// Reports what a sandbox with no file broker tries. It decides nothing: each call goes on to meet the same
// restrictions as it would unobserved. A hostile process can change an argument once it was read.
class Observer {
 public:
  explicit Observer(Fd listener);

  // Readable while a call waits, and hung up once the sandbox has ended.
  int fd() const { return listener_.fd(); }

  struct Call {
    uint64_t id = 0;
    std::vector<Attempt> attempts;
  };

  // One waiting call, whose thread stays blocked until resume(). Never waits.
  std::optional<Call> receive();

  // False if the caller has gone or was interrupted. What was read of it may then be another process's.
  bool resume(uint64_t call) { return listener_.pass(call); }

  // Both in one: lets a waiting call go on, and says what it was.
  std::vector<Attempt> take();

  // For launch(): as take(), but leaves out init's own start and keeps the rest for the next take().
  void pass_start();
  std::vector<Attempt> take_start() { return std::exchange(kept_, {}); }

 private:
  CallListener listener_;
  Fd proc_;
  ProcessTable processes_{proc_.get()};
  bool init_started_ = false;
  std::vector<Attempt> kept_;
};

}  // namespace bulkhead::sandbox
