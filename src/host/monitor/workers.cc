#include "host/monitor/workers.h"

#include <fcntl.h>

#include "host/monitor/signals.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::monitor {
namespace {

constexpr size_t kMostWorkers = 48;
constexpr int kPipeSize = 256 << 10;
constexpr auto kGraceWhenRevoked = std::chrono::milliseconds(300);

}  // namespace

Result<Workers::Started> Workers::start(const std::string& tool) {
  const bool is_first = ++started_ == 1;
  const bool lasts = !workers_.contains(lasting_);
  if (ending_) return fail("bulkhead is ending");
  if (!lasts && !policy_.invocation().entry.fresh) return fail("only a fresh entry runs twice at once");
  if (workers_.size() >= kMostWorkers) return fail("too many workers are running");
  if (!is_first) TRY(policy_.readmit(lasts));
  auto started = launch(tool);
  if (!started && is_first) outcome_.emplace(Failure(started.error()));
  if (started && lasts) {
    lasting_ = started_;
    outcome_.reset();
  }
  return started;
}

Result<Workers::Started> Workers::launch(const std::string& tool) {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  Pipe errors = TRY(make_pipe());
  for (const Fd* ours : {&input.write, &output.read, &errors.read}) TRY(set_nonblocking(ours->get()));
  // Fewer turns for a large message. Failing that, the default will do.
  for (const Fd* ours : {&input.write, &output.read}) ::fcntl(ours->get(), F_SETPIPE_SZ, kPipeSize);

  const policy::Narrowing narrowing =
      tool.empty() ? policy::Narrowing{} : policy::rule_for_tool(policy_.invocation().entry, tool).narrowing;
  Running running =
      TRY(policy_.compartment().start({input.read.get(), output.write.get(), errors.write.get()}, narrowing));
  const uint64_t revision = policy_.snapshot().sandbox_revision;
  Started started{started_,
                  std::move(input.write),
                  std::move(output.read),
                  std::move(errors.read),
                  std::move(running.events),
                  revision};
  Worker& worker = workers_.emplace(started_, Worker{std::move(running), revision}).first->second;
  worker.running.attend(loop_, handlers_.observed);
  worker.ended = Watch(loop_, worker.running.fd(), Watch::kRead,
                       [this, number = started_](uint32_t) { take_end(number); });
  return started;
}

void Workers::take_end(int64_t number) {
  const ExitStatus status = workers_.at(number).running.wait();
  workers_.at(number).running.catch_up();
  const bool revoked = workers_.at(number).revoked;
  workers_.erase(number);
  if (number == lasting_) outcome_.emplace(revoked ? ExitStatus() : status);
  handlers_.on_end(
      number, revoked ? "was stopped, since the policy took away some of its access" : status.describe());
}

void Workers::stop(int64_t number, int signal) {
  const auto found = workers_.find(number);
  if (found == workers_.end()) return;
  Worker& worker = found->second;
  worker.running.signal(signal);
  if (!worker.grace.pending())
    worker.grace = Timer(loop_, kGrace, [&worker] { worker.running.signal(SIGKILL); });
}

void Workers::end_all(int signal) {
  ending_ = true;
  for (const auto& [number, worker] : workers_) stop(number, signal);
}

void Workers::catch_up() const {
  for (const auto& [number, worker] : workers_) worker.running.catch_up();
}

void Workers::finish() {
  end_all(SIGKILL);
  for (auto& [number, worker] : workers_) {
    if (worker.running.sandbox) worker.running.wait();
  }
  catch_up();
}

void Workers::revoke_before(uint64_t sandbox_revision) {
  for (auto& [number, worker] : workers_) {
    if (worker.sandbox_revision >= sandbox_revision || std::exchange(worker.revoked, true)) continue;
    worker.running.signal(SIGTERM);
    worker.grace = Timer(loop_, kGraceWhenRevoked, [&running = worker.running] { running.signal(SIGKILL); });
  }
}

void Workers::update_networks() {
  for (auto& [number, worker] : workers_) {
    policy_.compartment().update_network(worker.running);
    if (worker.running.calls) worker.running.calls->release();
  }
}

void Workers::refuse_held(const Need& need) {
  for (auto& [number, worker] : workers_) {
    if (worker.running.network) worker.running.network->refuse_held(need);
    if (worker.running.calls) worker.running.calls->release(need);
  }
}

std::set<uint16_t> Workers::listening_ports() const {
  std::set<uint16_t> ports;
  for (const auto& [number, worker] : workers_) {
    if (worker.running.network) ports.merge(worker.running.network->ports_of_server());
  }
  return ports;
}

}  // namespace bulkhead::monitor
