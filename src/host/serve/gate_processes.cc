#include "host/serve/gate_processes.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <utility>
#include <vector>

#include "host/accounts/account_helper.h"

namespace bulkhead::serve {
namespace {

constexpr auto kGateGrace = std::chrono::seconds(10);
constexpr auto kHelperTime = std::chrono::seconds(90);
// The front sends each request in one piece. One that stops halfway must not hold up the supervisor.
constexpr auto kRequestTime = std::chrono::seconds(10);

}  // namespace

int exit_code_of(const Result<int>& outcome) {
  if (outcome) return *outcome;
  say_line(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}

GateProcesses::GateProcesses(EventLoop& loop, const Setup& setup, Caller caller, std::string origin,
                             GateRunner run_gate)
    : loop_(loop), setup_(setup), caller_(std::move(caller)), run_gate_(std::move(run_gate)) {
  caller_.served_at = std::move(origin);
}

Result<> GateProcesses::take_request(ipc::Channel& front) {
  front.set_deadline(Clock::now() + kRequestTime);
  auto request = TRY(front.receive<messages::FrontRequest>(messages::StartGate::kLargestEncoding));
  const auto* gate = std::get_if<messages::StartGate>(&request);
  if (gate != nullptr && std::ranges::find(setup_.servers, gate->server) == setup_.servers.end())
    return fail("the front asked for a server that is not served");
  const Result<> started = std::visit([this](auto& asked) { return start(asked); }, request);
  if (!started) say_line(started.error().message);
  return {};
}

// This process never reads the pipe, so no gate that it forks later has a user's credential in its memory.
Result<> GateProcesses::start(messages::StartAccountHelper& request) {
  if (helpers_.size() >= kMostHelpers) return fail("too many requests about accounts are under way");
  Process process = TRY(fork_process({request.input.get(), request.output.get()}, [&] {
    ::setsid();
    const Result<> answered = accounts::run_account_helper(request.input.get(), request.output.get(),
                                                           setup_.settings, setup_.servers, caller_);
    return exit_code_of(answered ? Result<int>(0) : Failure(answered.error()));
  }));
  const pid_t pid = process.pid();
  Watch ended(loop_, process.fd(), Watch::kRead, [this, pid](uint32_t) { helpers_.erase(pid); });
  Timer deadline(loop_, kHelperTime, [this, pid] { helpers_.at(pid).process.signal(SIGKILL); });
  helpers_.emplace(pid, Running{std::move(process), std::move(ended), std::move(deadline)});
  return {};
}

Result<> GateProcesses::start(const messages::StartGate& request) {
  // The front keeps to the limit itself. The margin is for gates that it has closed, which take time to exit.
  if (running_.size() >= 2 * setup_.settings.limits.sandboxes + 8)
    return fail("too many servers are still stopping");
  const std::vector kept = {request.input.get(), request.output.get()};
  Process process = TRY(fork_process(kept, [&] {
    ::setsid();  // Ctrl-C must reach only the supervisor, so that open requests can finish.
    caller_.served_user = request.user;
    return exit_code_of(run_gate_(request, caller_));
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
