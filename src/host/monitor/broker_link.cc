#include "host/monitor/broker_link.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <csignal>
#include <iterator>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::monitor {
namespace {

// It may be copying a large file. What it reports later is still taken.
constexpr auto kLongestCatchUp = std::chrono::seconds(20);

std::vector<int> descriptors_of(const sandbox::BrokerHandles& handles) {
  std::vector<int> all = {handles.listener.get(), handles.writable.get(), handles.proc.get(),
                          handles.changes.get()};
  for (const Fd& space : handles.namespaces) all.push_back(space.get());
  return all;
}

}  // namespace

Result<std::unique_ptr<BrokerLink>> BrokerLink::start(sandbox::Confined& sandbox,
                                                      std::shared_ptr<const sandbox::Plan> plan,
                                                      broker::Briefing briefing,
                                                      std::unique_ptr<changes::Recording> recording,
                                                      const Folders& folders, int board) {
  sandbox::BrokerHandles handles = sandbox.take_broker();
  TRY(make_folders(folders.state));
  const Fd lock = TRY(open_file(join_path(folders.state, "brokers.lock"), O_RDONLY | O_CREAT));
  const broker::SharedFiles shared{lock.get(), board, recording ? recording->usage() : -1};
  if (recording) briefing.undo = recording->allowance();
  Strings granted = briefing.rules.protection.roots;
  std::ranges::copy(briefing.rules.protection.read_roots, std::back_inserter(granted));
  LoneFiles lone_files = TRY(LoneFiles::find(std::move(plan), granted, handles));
  briefing.lone_files = lone_files.paths();
  auto ends = TRY(ipc::Channel::make_pair());
  TRY(ends.first.limit_stalls());

  std::vector<int> keep = descriptors_of(handles);
  keep.insert(keep.end(), {shared.lock, shared.board, shared.usage, ends.second.fd()});
  const auto prepare = [&]() -> Result<Strings> {
    TRY(sandbox::join_sandbox(handles));
    return Strings();
  };
  const auto run = [&] {
    const Result<> outcome =
        broker::run_broker(std::move(briefing), std::move(handles), shared, std::move(ends.second));
    if (!outcome) say_line(outcome.error().message);
    return outcome ? 0 : 1;
  };
  auto process = sandbox::spawn_confined(sandbox::Role::broker, {.keep = std::move(keep)},
                                         {.prepare = prepare, .run = run});
  if (!process) return fail_as(Fault::no_sandbox, process.error());
  auto link = std::make_unique<BrokerLink>();
  link->recording_ = std::move(recording);
  link->lone_files_ = std::move(lone_files);
  link->process_ = *std::move(process);
  link->channel_ = std::move(ends.first);
  return link;
}

void BrokerLink::attend(EventLoop& loop, const sandbox::Confined& sandbox, OnReport on_report) {
  sandbox_ = &sandbox;
  on_report_ = std::move(on_report);
  watch_ = Watch(loop, channel_.fd(), Watch::kRead, [this](uint32_t) {
    // A catch-up earlier in this turn of the loop may have taken what there was.
    pollfd report{channel_.fd(), POLLIN, 0};
    if (::poll(&report, 1, 0) > 0) take_report();
  });
}

bool BrokerLink::take_report() {
  const auto report = channel_.receive<broker::Report>(broker::Report::kLargestEncoding);
  if (!report) {
    has_ended_ = true;
    watch_.cancel();
    if (report.error().code != EPIPE) process_.signal(SIGKILL);
    if (const ExitStatus status = process_.wait(); status.shell_code() != 0)
      say("the file broker {}, so its sandbox is stopped", status.describe());
    sandbox_->signal(SIGKILL);
    return false;
  }
  if (report->answers_catch_up) --unanswered_;
  if (report->asks_to_renew_files) std::ignore = channel_.send<broker::Request>(lone_files_.renew());
  Strings ids;
  for (const changes::Sealed& sealed : report->files.sealed)
    ids.push_back(recording_ ? recording_->take(sealed) : "");
  on_report_(*report, ids);
  return true;
}

void BrokerLink::catch_up() {
  if (has_ended_ || sandbox_ == nullptr) return;
  // A broker that is ending does not answer, and its last report comes before the end of the channel.
  std::ignore = channel_.send<broker::Request>(broker::CatchUp{});
  const bool is_behind = unanswered_++ > 0;
  const Clock::time_point deadline = Clock::now() + (is_behind ? std::chrono::seconds(1) : kLongestCatchUp);
  while (unanswered_ > 0) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd report{channel_.fd(), POLLIN, 0};
    if (left.count() <= 0 || ::poll(&report, 1, static_cast<int>(left.count())) == 0 || !take_report())
      return;
  }
}

void BrokerLink::resume(uint64_t call) const {
  std::ignore = channel_.send<broker::Request>(broker::Resume{call});
}

}  // namespace bulkhead::monitor
