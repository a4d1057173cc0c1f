#include "host/serve/gate_processes.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>
#include <vector>

namespace bulkhead::serve {
namespace {

constexpr auto kGateGrace = std::chrono::seconds(10);
// The front sends each request in one piece. One that stops halfway must not hold up the supervisor.
constexpr auto kRequestTime = std::chrono::seconds(10);

}  // namespace

int exit_code_of(const Result<int>& outcome) {
  if (outcome) return *outcome;
  say_line(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}

Result<> GateProcesses::take_request(ipc::Channel& front) {
  front.set_deadline(Clock::now() + kRequestTime);
  const auto request = TRY(front.receive<messages::StartGate>(messages::StartGate::kLargestEncoding));
  if (std::ranges::find(setup_.servers, request.server) == setup_.servers.end())
    return fail("the front asked for a server that is not served");
  if (const auto started = start(request); !started) say_line(started.error().message);
  return {};
}

Result<> GateProcesses::start(const messages::StartGate& request) {
  // The front keeps to the limit itself. The margin is for gates that it has closed, which take time to exit.
  if (running_.size() >= 2 * setup_.settings.limits.sandboxes + 8)
    return fail("too many servers are still stopping");
  const std::vector kept = {request.input.get(), request.output.get()};
  Process process = TRY(fork_process(kept, [&] {
    ::setsid();  // Ctrl-C must reach only the supervisor, so that open requests can finish.
    return exit_code_of(run_gate_(request));
  }));
  const pid_t pid = process.pid();
  Watch ended(loop_, process.fd(), Watch::kRead, [this, pid](uint32_t) {
    running_.erase(pid);
    if (finishing_ && running_.empty()) loop_.stop();
  });
  running_.emplace(pid, Running{std::move(process), std::move(ended)});
  return {};
}

void GateProcesses::wait_for_all() {
  finishing_ = true;
  const Timer deadline(loop_, kGateGrace, [this] { loop_.stop(); });
  if (!running_.empty()) loop_.run();
}

}  // namespace bulkhead::serve
