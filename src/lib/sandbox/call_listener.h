#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

#include "lib/base/fd.h"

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
  std::optional<Notification> receive() const;
  bool is_waiting(uint64_t call) const;

  // Has the kernel make the call, with whatever its arguments point to by then. False if the caller has gone.
  bool pass(uint64_t call) const;
  void answer(uint64_t call, int error, int value = 0) const;  // An error of zero is success.
  // False if the call has failed instead, as it does when its process has too many descriptors.
  bool answer_with_descriptor(uint64_t call, int file, bool close_on_exec) const;
  // The first half of that. Returns the descriptor's number there, or is negative.
  int add_descriptor(uint64_t call, int file, bool close_on_exec, uint32_t flags = 0) const;

 private:
  Fd listener_;
};

}  // namespace bulkhead::sandbox
