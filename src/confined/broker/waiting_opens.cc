#include "confined/broker/waiting_opens.h"

#include <fcntl.h>
#include <poll.h>

#include <utility>

namespace bulkhead::broker {
namespace {

constexpr size_t kMostWaitingOpens = 256;
// The kernel's own ERESTARTSYS: once the signal is handled, it restarts the call or fails it with EINTR.
constexpr int kInterrupted = 512;

bool has_had_writer(int reader) {
  pollfd ready{reader, POLLIN, 0};
  if (::poll(&ready, 1, 0) > 0) return true;
  // On an empty FIFO this would wait if it has a writer, and otherwise gives zero. It takes nothing out.
  const Result<Pipe> spare = make_pipe();
  return spare && ::tee(reader, spare->write.get(), 1, SPLICE_F_NONBLOCK) != 0;
}

// A signal for the whole process counts only if no other thread could take it.
bool has_signal(const sandbox::CallingThread& thread) {
  const auto mask = [&](std::string_view key) { return thread.status_number(key, 16).value_or(0); };
  const uint64_t pending = mask("SigPnd") | (mask("Threads") == 1 ? mask("ShdPnd") : 0);
  return pending != 0 && (pending & ~mask("SigBlk")) != 0;
}

}  // namespace

void WaitingOpens::add(const sandbox::Notification& call, Fd reader, bool close_on_exec) {
  if (reader && has_had_writer(reader.get())) {
    const int number = listener_.add_descriptor(call, reader.get(), close_on_exec);
    reader.close();
    if (number >= 0) listener_.answer(call.id, 0, number);
    return;
  }
  if (waiting_.size() >= kMostWaitingOpens) return listener_.answer(call.id, ENFILE);
  waiting_.push_back({call, std::move(reader), close_on_exec});
}

void WaitingOpens::try_again(const std::function<void(const sandbox::Notification&)>& repeat) {
  for (Waiting& open : std::exchange(waiting_, {})) {
    if (!listener_.is_waiting(open.call.id)) continue;
    const bool is_ready = open.reader && has_had_writer(open.reader.get());
    if (!is_ready && has_signal({processes_, open.call.thread})) {
      listener_.answer(open.call.id, kInterrupted);
    } else if (open.reader) {
      add(open.call, std::move(open.reader), open.close_on_exec);
    } else {
      repeat(open.call);
    }
  }
}

}  // namespace bulkhead::broker
