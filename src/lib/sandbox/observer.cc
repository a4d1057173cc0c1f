#include "lib/sandbox/observer.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <iterator>

namespace bulkhead::sandbox {

Observer::Observer(Fd listener)
    : listener_(std::move(listener)), proc_(::open("/proc", O_PATH | O_CLOEXEC)) {}

std::optional<Observer::Call> Observer::receive() {
  pollfd waiting{fd(), POLLIN, 0};
  if (::poll(&waiting, 1, 0) <= 0 || (waiting.revents & POLLIN) == 0) return std::nullopt;
  const std::optional<Notification> call = listener_.receive();
  if (!call) return std::nullopt;
  const CallingThread thread(processes_, call->thread);
  const std::optional<FileCall> read = read_file_call(*call, thread);
  return Call{call->id, read ? attempts_of(*read, thread, true) : std::vector<Attempt>()};
}

std::vector<Attempt> Observer::take() {
  std::vector<Attempt> attempts = take_start();
  if (auto call = receive(); call && resume(call->id))
    std::ranges::move(call->attempts, std::back_inserter(attempts));
  return attempts;
}

void Observer::pass_start() {
  kept_ = take();
  if (!std::exchange(init_started_, true)) kept_.clear();
}

}  // namespace bulkhead::sandbox
