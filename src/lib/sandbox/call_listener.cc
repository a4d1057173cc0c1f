#include "lib/sandbox/call_listener.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace bulkhead::sandbox {

CallListener::CallListener(Fd listener) : listener_(std::move(listener)) {
  // From Linux 6.6: the two sides take turns on one processor, which makes a call several times cheaper.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, uint64_t);
  constexpr unsigned long kSynchronousWakeUp = 1;
  ::ioctl(fd(), kSetFlags, kSynchronousWakeUp);
}

std::optional<Notification> CallListener::receive() {
  if (own_hold_ && std::chrono::steady_clock::now() > own_hold_until_) own_hold_.reset();
  seccomp_notif call{};
  if (::ioctl(fd(), SECCOMP_IOCTL_NOTIF_RECV, &call) != 0) return std::nullopt;
  Notification received{call.id, static_cast<pid_t>(call.pid), call.data.nr};
  std::ranges::copy(call.data.args, received.arguments.begin());
  return received;
}

bool CallListener::is_waiting(uint64_t call) const {
  return ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call) == 0;
}

bool CallListener::pass(uint64_t call) const {
  seccomp_notif_resp reply{.id = call, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  return ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_SEND, &reply) == 0;
}

void CallListener::answer(uint64_t call, int error, int value) const {
  seccomp_notif_resp reply{.id = call, .val = value, .error = -error};
  ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

// Here each side wakes the other once more, and the kernel would wake it on an idle processor, which takes
// longer than all the rest. So both are kept on this one. The caller has its own choice back before its call
// returns, which is why SECCOMP_ADDFD_FLAG_SEND is not used.
int CallListener::add_descriptor(const Notification& call, int file, bool close_on_exec) {
  constexpr auto kOwnHold = std::chrono::milliseconds(2);
  if (!own_hold_) {
    own_hold_ = std::make_unique<ProcessorHold>(0);
    own_hold_until_ = std::chrono::steady_clock::now() + kOwnHold;
  }
  seccomp_notif_addfd added{.id = call.id,
                            .srcfd = static_cast<uint32_t>(file),
                            .newfd_flags = close_on_exec ? uint32_t{O_CLOEXEC} : 0};
  int number = 0;
  {
    const ProcessorHold hold(call.thread);
    number = ::ioctl(fd(), SECCOMP_IOCTL_NOTIF_ADDFD, &added);
    if (number < 0) number = -errno;
  }
  if (number < 0) answer(call.id, -number);
  return number;
}

}  // namespace bulkhead::sandbox
