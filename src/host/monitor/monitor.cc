#include "host/monitor/monitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <deque>

#include "host/journal/launch_journal.h"
#include "host/monitor/briefing.h"
#include "host/monitor/file_watch.h"
#include "host/monitor/requests.h"
#include "host/monitor/signals.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::monitor {
namespace {

// The client's descriptors are non-blocking for as long as a gate uses them; a terminal outlives us.
class Unblocked {
 public:
  explicit Unblocked(int fd) : fd_(fd), flags_(::fcntl(fd, F_GETFL)) { std::ignore = set_nonblocking(fd); }
  Unblocked(const Unblocked&) = delete;
  Unblocked& operator=(const Unblocked&) = delete;
  ~Unblocked() { ::fcntl(fd_, F_SETFL, flags_); }

 private:
  int fd_;
  int flags_;
};

Result<Process> spawn_gate(std::vector<int> keep, const std::function<Result<>()>& body) {
  const auto run = [&] {
    const Result<> outcome = body();
    if (!outcome) say_line(outcome.error().message);
    return outcome ? 0 : 1;
  };
  return sandbox::spawn_confined(sandbox::Role::gate, {.keep = std::move(keep)}, {.run = run});
}

class Monitor {
 public:
  Monitor(EventLoop& loop, Compartment& compartment, const gate::Briefing& briefing, journal::Launch& journal,
          Notifier& notifier)
      : loop_(loop),
        compartment_(compartment),
        briefing_(briefing),
        journal_(journal),
        notifier_(notifier),
        workers_(loop, compartment,
                 [this](int64_t number, const ExitStatus& status) { take_worker_end(number, status); }),
        requests_(compartment, workers_, notifier, briefing.participant.session) {}

  // From here on the gate speaks to the client.
  Result<> start(int input, int output) {
    const Invocation& invocation = compartment_.invocation();

    files_ = TRY(FileWatch::start(loop_, invocation, [this](const Event& event) { take_event(event); }));
    auto lock = ReplacementWatch::start(loop_, trust::lock_file(invocation.entry, invocation.caller),
                                        [this] { tell_gate(messages::LockChanged{}); });
    if (!lock) say("{}; an approval will take effect when the server is next started", lock.error().message);
    if (lock) lock_ = std::move(*lock);
    signals_ = TRY(Signals::catch_in(loop_, [this](int number) { take_signal(number); }));

    auto requests = TRY(ipc::Channel::make_pair());
    TRY(requests.first.limit_stalls());
    auto news = TRY(ipc::Channel::make_pair());
    std::vector<int> keep = journal_.writer_descriptors();
    Fd client_input = TRY(duplicate(input));
    Fd client_output = TRY(duplicate(output));
    keep.insert(keep.end(), {client_input.get(), client_output.get(), requests.second.fd(), news.second.fd(),
                             briefing_.participant.membership.file.get()});
    gate_ = TRY(spawn_gate(keep, [&] {
      return gate::run_gate(briefing_,
                            {std::move(client_input), std::move(client_output), std::move(requests.second),
                             std::move(news.second)},
                            journal_.hand_out());
    }));
    from_gate_ = std::move(requests.first);
    to_gate_ = std::move(news.first);
    writable_ = Watch(loop_, to_gate_.fd(), 0, [this](uint32_t) { send_news(); });
    return {};
  }

  Result<ExitStatus> run(const FindDrift& find_drift) {
    journal_.attend(loop_, [this] { gate_.signal(SIGKILL); });
    const auto look_for_drift = [&] {
      if (!find_drift) return;
      for (const Event& event : find_drift()) take_event(event);
    };
    const Timer first_look(loop_, std::chrono::milliseconds(100), look_for_drift);
    requests_.on_use = look_for_drift;
    Watch requests;
    requests = Watch(loop_, from_gate_.fd(), Watch::kRead, [&](uint32_t) {
      const auto served = requests_.serve(from_gate_);
      if (served) return;
      requests.cancel();
      if (served.error().code != EPIPE) gate_.signal(SIGKILL);
    });
    const Watch gate_ended(loop_, gate_.fd(), Watch::kRead, [this](uint32_t) { loop_.stop(); });

    loop_.run();

    const ExitStatus gate = gate_.wait();
    gate_has_ended_ = true;
    // A server must not go on without its gate.
    workers_.stop_all(SIGKILL);
    files_->take_events();
    if (workers_.outcome() && (gate.signal == 0 || gate.signal == SIGKILL)) return *workers_.outcome();
    if (ending_signal_ != 0) return ExitStatus{.signal = ending_signal_};
    return Failure(
        Error{"the gate " + gate.describe(), 0, workers_.empty() ? Fault::no_sandbox : Fault::failed});
  }

 private:
  // Never waits, since the gate may be waiting for us. A writable socket has room for any one message.
  void tell_gate(messages::News news) {
    constexpr size_t kMostUnsent = 4096;
    if (unsent_.size() >= kMostUnsent && !std::holds_alternative<messages::WorkerEnded>(news)) return;
    unsent_.push_back(std::move(news));
    writable_.want(Watch::kWrite);
  }

  void send_news() {
    std::ignore = to_gate_.send<messages::News>(unsent_.front());
    unsent_.pop_front();
    if (unsent_.empty()) writable_.want(0);
  }

  void take_worker_end(int64_t number, const ExitStatus& status) {
    files_->take_events();
    tell_gate(messages::WorkerEnded{number, status.describe()});
  }

  void take_event(const Event& event) {
    // Straight to the user as well, in case the gate is stuck or gone.
    notifier_.tell(event);
    if (!gate_has_ended_) return tell_gate(clipped(event));
    std::ignore = journal_.append(event);
    say_line(describe(event));
  }

  void take_signal(int number) {
    ending_signal_ = number;
    workers_.stop_all(SIGTERM);
    if (!last_chance_.pending()) last_chance_ = Timer(loop_, 2 * kGrace, [this] { gate_.signal(SIGKILL); });
  }

  EventLoop& loop_;
  Compartment& compartment_;
  const gate::Briefing& briefing_;
  journal::Launch& journal_;
  Notifier& notifier_;
  Workers workers_;
  Requests requests_;
  Process gate_;
  ipc::Channel from_gate_{Fd()};
  ipc::Channel to_gate_{Fd()};
  std::deque<messages::News> unsent_;
  Watch writable_;
  std::unique_ptr<FileWatch> files_;
  std::unique_ptr<ReplacementWatch> lock_;
  std::unique_ptr<Signals> signals_;

  Timer last_chance_;
  int ending_signal_ = 0;
  bool gate_has_ended_ = false;
};

Result<Compartment> prepare(const Invocation& invocation, journal::Launch& journal,
                            std::optional<trust::Awaited>& awaited) {
  Admitted admitted =
      TRY(admit(invocation, [&](const Event& refusal) { awaited = trust::awaited_by(refusal); }));
  Compartment compartment = TRY(Compartment::prepare(invocation, std::move(admitted)));
  const journal::Origin origin{.user = invocation.user};
  TRY(journal.append(
      {EventKind::launch, Verdict::allow, invocation.entry.name, RuleId::lock, "it matches its pin"},
      {.origin = &origin}));
  return compartment;
}

}  // namespace

Result<int> serve_entry(const Invocation& invocation, int input, int output, const FindDrift& find_drift) {
  const Unblocked unblocked_input(input);
  const Unblocked unblocked_output(output);
  const auto loop = TRY(EventLoop::create());
  Notifier notifier(invocation.caller, invocation.entry.name);
  auto journal =
      journal::Launch::open(invocation.caller.folders, invocation.entry.name, invocation.policy.journal);
  std::optional<trust::Awaited> awaited;
  const auto record_end = [&](const Result<ExitStatus>& status) {
    const Event event = status ? Event{EventKind::exit, Verdict::allow, invocation.entry.name, RuleId::none,
                                       "the server " + status->describe()}
                               : Event{EventKind::launch, Verdict::refuse, invocation.entry.name,
                                       RuleId::none, status.error().message};
    if (!status) notifier.tell(event, awaited);
    if (!journal) return;
    std::ignore = journal->append(event);
    std::ignore = journal->close();
  };
  const auto give_up = [&](const Error& error) {
    record_end(Failure(error));
    return explain_to_client(error, input, output);
  };

  if (!journal) return give_up(journal.error());
  auto compartment = prepare(invocation, *journal, awaited);
  if (!compartment) return give_up(compartment.error());
  const auto briefing = brief(*compartment);
  if (!briefing) return give_up(briefing.error());
  auto monitor = std::make_unique<Monitor>(*loop, *compartment, *briefing, *journal, notifier);
  if (const auto started = monitor->start(input, output); !started) return give_up(started.error());
  const Result<ExitStatus> status = monitor->run(find_drift);
  monitor.reset();
  record_end(status);
  return TRY(status).shell_code();
}

Failure explain_to_client(Error error, int input, int output) {
  if (::isatty(input) == 1) return Failure(std::move(error));
  const Unblocked unblocked_input(input);
  const Unblocked unblocked_output(output);
  auto client_input = duplicate(input);
  auto client_output = duplicate(output);
  if (!client_input || !client_output) return Failure(std::move(error));
  auto responder = spawn_gate({client_input->get(), client_output->get()}, [&] {
    return gate::run_error_responder(*std::move(client_input), *std::move(client_output),
                                     "bulkhead: " + error.message);
  });
  if (responder) responder->wait();
  return Failure(std::move(error));
}

}  // namespace bulkhead::monitor
