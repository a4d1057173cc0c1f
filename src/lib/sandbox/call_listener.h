#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>

#include "lib/base/fd.h"
#include "lib/sandbox/processor_hold.h"

namespace bulkhead::sandbox {

// A system call that seccomp holds until it is answered. The kernel copied these from registers.
struct Notification {
  uint64_t id = 0;
  pid_t thread = 0;  // As the host numbers it.
  int number = 0;
  std::array<uint64_t, 6> arguments{};
};

// The receiving end of seccomp notification. Once it is closed, the calls that it would get fail with ENOSYS.
class CallListener {
 public:
  explicit CallListener(Fd listener);

  // Readable while a call waits, and hung up once the sandbox has ended.
  int fd() const { return listener_.get(); }
  Fd release() { return std::move(listener_); }

  // It waits unless fd() is readable. Empty if the caller was interrupted meanwhile.
  std::optional<Notification> receive();
  bool is_waiting(uint64_t call) const;

  // Has the kernel make the call, with whatever its arguments point to by then. False if the caller has gone.
  bool pass(uint64_t call) const;
  void answer(uint64_t call, int error, int value = 0) const;  // An error of zero is success.
  // Gives the caller a copy of `file`, and returns its number there, with which the call must then be
  // answered. Negative if the call has failed instead, as it does when its process has too many descriptors.
  int add_descriptor(const Notification& call, int file, bool close_on_exec);

 private:
  Fd listener_;
  std::unique_ptr<ProcessorHold> own_hold_;
  std::chrono::steady_clock::time_point own_hold_until_;
};

}  // namespace bulkhead::sandbox
