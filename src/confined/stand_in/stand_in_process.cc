#include "confined/stand_in/stand_in_process.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <functional>
#include <utility>

#include "confined/stand_in/stand_in.h"
#include "lib/base/outbox.h"
#include "model/mcp/lines.h"

namespace bulkhead::stand_in {
namespace {

constexpr size_t kLongestLine = size_t{1} << 30;  // The front and the gate enforce the real limits.
constexpr size_t kLargestBacklog = 1 << 20;

// Lines from one pipe.
class LineSource {
 public:
  LineSource(EventLoop& loop, Fd pipe, std::function<void(std::string)> on_line, std::function<void()> on_end)
      : pipe_(std::move(pipe)),
        on_end_(std::move(on_end)),
        lines_(kLongestLine, {std::move(on_line), [](const mcp::Envelope&) {}}),
        watch_(loop, pipe_.get(), Watch::kRead, [this](uint32_t) { read(); }) {}

  void pause(bool paused) {
    if (pipe_) watch_.want(paused ? 0 : Watch::kRead);
  }
  bool ended() const { return !pipe_; }

 private:
  void read() {
    std::array<char, 64 << 10> buffer;  // Filled by read.
    const ssize_t count = ::read(pipe_.get(), buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    if (count > 0) return lines_.feed({buffer.data(), static_cast<size_t>(count)});
    watch_.cancel();
    pipe_.close();
    on_end_();
  }

  Fd pipe_;
  std::function<void()> on_end_;
  mcp::LineSplitter lines_;
  Watch watch_;
};

class Driver {
 public:
  Driver(EventLoop& loop, const Invitation& invitation, Pipes pipes)
      : loop_(loop),
        to_client_(loop, std::move(pipes.to_client), [this] { balance(); }),
        to_gate_(loop, std::move(pipes.to_gate), [this] { balance(); }),
        session_(invitation, {.to_server = [this](const std::string& json) { to_gate_.send(json, "\n"); },
                              .to_client = [this](const std::string& json) { to_client_.send(json, "\n"); }}),
        from_client_(loop, std::move(pipes.from_client), taking(&StandIn::from_client),
                     [this] { balance(); }),
        from_gate_(loop, std::move(pipes.from_gate), taking(&StandIn::from_gate), [this] { balance(); }),
        supplied_(std::move(pipes.supplied)),
        on_supplied_(loop, supplied_.get(), Watch::kRead, [this](uint32_t) {
          on_supplied_.cancel();
          session_.hand_over();
          tick();
        }) {}

 private:
  std::function<void(std::string)> taking(void (StandIn::*take)(std::string)) {
    return [this, take](std::string line) {
      (session_.*take)(std::move(line));
      balance();
    };
  }

  void balance() {
    const bool client_lags = to_client_.backlog() > kLargestBacklog;
    from_client_.pause(client_lags || to_gate_.backlog() > kLargestBacklog);
    from_gate_.pause(client_lags);
    if (from_client_.ended() || to_client_.closed() || (from_gate_.ended() && to_client_.backlog() == 0))
      loop_.stop();
  }

  // The era bridge needs the time only until it knows the gate's era.
  void tick() {
    if (session_.is_transparent()) return;
    next_tick_ = Timer(loop_, std::chrono::seconds(1), [this] {
      session_.advance(std::chrono::seconds(1));
      tick();
    });
  }

  EventLoop& loop_;
  Outbox to_client_;
  Outbox to_gate_;
  StandIn session_;
  LineSource from_client_;
  LineSource from_gate_;
  Fd supplied_;
  Watch on_supplied_;
  Timer next_tick_;
};

}  // namespace

Result<> run_stand_in(const Invitation& invitation, Pipes pipes) {
  for (const Fd* pipe : {&pipes.from_client, &pipes.to_client, &pipes.from_gate, &pipes.to_gate})
    TRY(set_nonblocking(pipe->get()));
  const auto loop = TRY(EventLoop::create());
  Driver driver(*loop, invitation, std::move(pipes));
  loop->run();
  return {};
}

}  // namespace bulkhead::stand_in
