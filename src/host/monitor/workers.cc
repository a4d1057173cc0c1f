#include "host/monitor/workers.h"

#include <fcntl.h>

#include "host/monitor/signals.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::monitor {
namespace {

constexpr size_t kMostWorkers = 48;
constexpr int kPipeSize = 256 << 10;

}  // namespace

Result<Workers::Started> Workers::start(const std::string& tool) {
  const bool is_first = ++started_ == 1;
  if (!is_first && !compartment_.invocation().entry.fresh) return fail("only a fresh entry is started twice");
  if (workers_.size() >= kMostWorkers) return fail("too many workers are running");
  if (!is_first) TRY(recheck_code(compartment_.invocation()));
  auto started = launch(tool);
  if (!started && is_first) outcome_.emplace(Failure(started.error()));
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
      tool.empty() ? policy::Narrowing{}
                   : policy::rule_for_tool(compartment_.invocation().entry, tool).narrowing;
  Running running =
      TRY(compartment_.start({input.read.get(), output.write.get(), errors.write.get()}, narrowing));
  Started started{started_, std::move(input.write), std::move(output.read), std::move(errors.read),
                  std::move(running.events)};

  Worker& worker = workers_.emplace(started_, Worker{std::move(running)}).first->second;
  worker.running.attend(loop_);
  worker.ended = Watch(loop_, worker.running.fd(), Watch::kRead, [this, number = started_](uint32_t) {
    const ExitStatus status = workers_.at(number).running.wait();
    workers_.erase(number);
    if (number == 1) outcome_.emplace(status);
    on_end_(number, status);
  });
  return started;
}

void Workers::stop(int64_t number, int signal) {
  const auto found = workers_.find(number);
  if (found == workers_.end()) return;
  Worker& worker = found->second;
  worker.running.signal(signal);
  if (!worker.grace.pending())
    worker.grace = Timer(loop_, kGrace, [&worker] { worker.running.signal(SIGKILL); });
}

void Workers::stop_all(int signal) {
  for (const auto& [number, worker] : workers_) stop(number, signal);
}

}  // namespace bulkhead::monitor
