#include "tools/probe/probe.h"

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

#include "confined/prober/prober_process.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/launcher/run_line.h"
#include "tools/probe/observed_server.h"

namespace bulkhead::probe {
namespace {

constexpr size_t kLargestReport = 32 << 20;

// The prober escapes its text already, but it has read the server's output, so we do not rely on that.
Result<Report> safe_to_show(Result<Report> report) {
  if (!report) return fail("{}", visible(report.error().message, 4000));
  for (Witness& witness : report->witnesses)
    witness = {witness.kind, visible(witness.tool), visible(witness.evidence)};
  for (Strings* texts : {&report->tools, &report->gaps}) {
    for (std::string& text : *texts) text = visible(text);
  }
  return report;
}

// Answers the prober's requests until it has finished.
class ProberService {
 public:
  ProberService(EventLoop& loop, ProbeSetup& setup, const ipc::Channel& prober)
      : loop_(loop), setup_(setup), prober_(prober) {}

  Result<Report> run() {
    const Watch requests(loop_, prober_.fd(), Watch::kRead, [this](uint32_t) {
      if (const Result<> served = serve_request(); !served) outcome_ = Failure(served.error());
      if (outcome_) loop_.stop();
    });
    while (!outcome_) loop_.run();
    return *std::move(outcome_);
  }

 private:
  Result<> serve_request() {
    Result<ProberRequest> request = prober_.receive<ProberRequest>(kLargestReport);
    if (!request) return fail("its confined client broke off: {}", request.error().message);
    return std::visit([this](auto& one) { return serve(std::move(one)); }, *request);
  }

  Result<> serve(StartServer /*request*/) {
    if (++starts_ > kMostStarts) return ipc::malformed_message();
    server_.reset();
    ServerEnds ends;
    auto started = ObservedServer::start(loop_, setup_, ends);
    if (!started && starts_ == 1) return Failure(started.error());
    if (!started) return prober_.send<Result<ServerEnds>>(Failure(started.error()));
    server_ = *std::move(started);
    return prober_.send<Result<ServerEnds>>(std::move(ends));
  }

  Result<> serve(TakeActivity /*request*/) {
    if (!server_) return ipc::malformed_message();
    return prober_.send<Result<Activity>>(server_->take_activity());
  }

  Result<> serve(ReadWrittenFiles /*request*/) {
    if (!server_) return ipc::malformed_message();
    return prober_.send<Result<ReadWrittenFiles::Reply>>(server_->read_written_files());
  }

  Result<> serve(Finish finish) {
    outcome_ = safe_to_show(std::move(finish.report));
    return {};
  }

  EventLoop& loop_;
  ProbeSetup& setup_;
  const ipc::Channel& prober_;
  std::unique_ptr<ObservedServer> server_;
  int starts_ = 0;
  std::optional<Result<Report>> outcome_;
};

Result<Report> run_probe(const monitor::Invocation& invocation) {
  ProbeSetup setup = TRY(prepare_probe(invocation));
  const Expectations expectations{invocation.entry,
                                  std::ranges::count(invocation.policy.servers, invocation.entry) > 0,
                                  setup.canaries, setup.roots};
  auto ends = TRY(ipc::Channel::make_pair());
  const Process prober = TRY(
      sandbox::spawn_confined(sandbox::Role::parser, {.keep = {ends.second.fd()}},
                              {.run = [&] { return run_prober(ends.second, expectations, setup.root); }}));
  ends.second.close();
  const auto loop = TRY(EventLoop::create());
  return ProberService(*loop, setup, ends.first).run();
}

}  // namespace

bool can_probe(const policy::Entry& entry) {
  return entry.local() != nullptr && !entry.command().empty() &&
         !container::is_engine_command(entry.command());
}

Result<Report> probe_server(const policy::Policy& policy, const policy::Entry& entry, const Caller& caller) {
  if (!can_probe(entry)) return fail_usage("it does not run as a plain process on this machine");
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  Result<Report> report = run_probe({policy, entry, caller});
  std::signal(SIGPIPE, previous);
  return report;
}

}  // namespace bulkhead::probe
