#include "host/monitor/monitor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <deque>

#include "host/journal/launch_journal.h"
#include "host/monitor/briefing.h"
#include "host/monitor/file_watch.h"
#include "host/monitor/gate_presence.h"
#include "host/monitor/requests.h"
#include "host/monitor/signals.h"
#include "lib/ipc/packets.h"
#include "lib/ipc/shared_memory.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/broker/call_board.h"
#include "model/policy/coverage.h"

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
  Monitor(EventLoop& loop, LivePolicy& policy, const gate::Briefing& briefing, journal::Launch& journal,
          Notifier& notifier, int64_t policy_read_at)
      : loop_(loop),
        policy_(policy),
        briefing_(briefing),
        journal_(journal),
        notifier_(notifier),
        presence_(policy, journal.id()),
        explainer_(policy.invocation(), [this] { tell_gate(messages::AttemptsSeen{}); }),
        reports_(policy, [this] { tell_gate(messages::FilesSeen{}); }),
        workers_(loop, policy, worker_handlers()),
        follower_(loop, policy, policy_read_at, follower_handlers()),
        offers_(loop, policy, follower_, budget_, briefing.session,
                [this](const messages::GrantAnswered& answer) { tell_gate(answer); }),
        writes_(policy, budget_, briefing.session, journal.id(),
                [this](const messages::WritesAnswered& answer) { tell_gate(answer); }),
        requests_({policy, follower_, workers_, explainer_, offers_, notifier, reports_, writes_},
                  briefing.session) {}

  // From here on the gate speaks to the client.
  Result<> start(int input, int output) {
    TRY(watch_protected_files());
    signals_ = TRY(Signals::catch_in(loop_, [this](int number) { take_signal(number); }));

    presence_.update();

    board_ = TRY(ipc::make_shared_memory(sizeof(broker::CallBoard)));
    policy_.compartment().tie_changes(journal_.id(), board_.get());

    auto requests = TRY(ipc::Channel::make_pair());
    TRY(requests.first.limit_stalls());
    auto news = TRY(ipc::Channel::make_pair());
    std::vector<int> keep = journal_.writer_descriptors();
    Fd client_input = TRY(duplicate(input));
    Fd client_output = TRY(duplicate(output));
    keep.insert(keep.end(), {client_input.get(), client_output.get(), requests.second.fd(), news.second.fd(),
                             briefing_.membership.file.get(), board_.get()});
    gate_ = TRY(spawn_gate(keep, [&] {
      return gate::run_gate(briefing_, policy_.snapshot(),
                            {std::move(client_input), std::move(client_output), std::move(requests.second),
                             std::move(news.second), std::move(board_)},
                            journal_.hand_out());
    }));
    from_gate_ = std::move(requests.first);
    to_gate_ = std::move(news.first);
    writable_ = Watch(loop_, to_gate_.fd(), 0, [this](uint32_t) { send_news(); });
    return {};
  }

  Result<ExitStatus> run(const Advisers& advisers) {
    advise_ = advisers.on_new_host;
    hosts_advised_on_ = policy_.approved().hosts;
    journal_.attend(loop_, [this] { gate_.signal(SIGKILL); });
    const auto look_for_drift = [&] {
      if (!advisers.find_drift) return;
      for (const Event& event : advisers.find_drift()) take_event(event);
    };
    const Timer first_look(loop_, std::chrono::milliseconds(100), look_for_drift);
    requests_.on_use = look_for_drift;
    requests_.on_listing = [this](const std::string& client) { presence_.note_served(client); };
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
    workers_.finish();
    files_->take_events();
    record_last_file_events();
    if (workers_.outcome() && (gate.signal == 0 || gate.signal == SIGKILL)) return *workers_.outcome();
    if (ending_signal_ != 0) return ExitStatus{.signal = ending_signal_};
    return Failure(
        Error{"the gate " + gate.describe(), 0, workers_.empty() ? Fault::no_sandbox : Fault::failed});
  }

  // Whether the server ended by itself, before it had answered the client.
  bool ended_unanswered() const { return !presence_.has_served() && ending_signal_ == 0; }

 private:
  Workers::Handlers worker_handlers() {
    const auto on_end = [this](int64_t number, const std::string& how) {
      files_->take_events();
      tell_gate(messages::WorkerEnded{number, how});
    };
    const auto on_held = [this](const Need& need) {
      const policy::Entry& entry = policy_.invocation().entry;
      tell_gate(Event{EventKind::egress, Verdict::ask, need.target, RuleId::hosts,
                      fmt::format("Refused network access to {}: it is not granted.", need.target),
                      fix::Allow{entry.ad_hoc ? "" : entry.name, need}});
    };
    return {on_end,
            {.on_attempt = [this](const auto& attempt, const auto& plan) { explainer_.note(attempt, plan); },
             .on_held = on_held,
             .on_files = [this](const auto& report, const Strings& ids) { reports_.take(report, ids); }}};
  }

  // Those that the gate did not live to fetch.
  void record_last_file_events() {
    using Telling = messages::FileEvent::Telling;
    for (auto [event, telling, causes] : reports_.fetch().events) {
      if (causes.empty()) causes.emplace_back();
      for (const auto& [call, tool] : causes)
        std::ignore = journal_.append(event, {.call = static_cast<uint64_t>(call), .tool = tool});
      if (telling == Telling::never || telling == Telling::if_relevant) continue;
      notifier_.tell(event);
      say_line(describe(event));
    }
    if (const auto question = writes_.offer(reports_.take_held(), {})) take_event(question->not_made);
  }

  PolicyFollower::Handlers follower_handlers() {
    return {.revoke_before = [this](uint64_t revision) { workers_.revoke_before(revision); },
            .update_networks = [this] { workers_.update_networks(); },
            .on_policy_change =
                [this] {
                  offers_.drop_granted();
                  notifier_.settle_grants(policy_.invocation());
                  tell_gate(messages::PolicyChanged{});
                  presence_.update();
                  advise();
                  if (const auto watched = watch_protected_files(); !watched)
                    say_line(watched.error().message);
                },
            .on_lock_change = [this] { tell_gate(messages::LockChanged{}); },
            .on_answers_change =
                [this] {
                  offers_.take_answers();
                  writes_.take_answers();
                  for (const std::string& id : requests_.take_closed_questions())
                    tell_gate(messages::QuestionClosed{id});
                },
            .on_trouble = [this](const Event& trouble) { take_event(trouble); }};
  }

  void advise() {
    const policy::Entry& entry = policy_.approved();
    const bool has_new_host = !policy::lists_all(std::exchange(hosts_advised_on_, entry.hosts), entry.hosts);
    if (!advise_ || !has_new_host) return;
    for (const Event& event : advise_(entry)) take_event(event);
  }

  // Each revision of the sandbox may have other writable grants.
  Result<> watch_protected_files() {
    const uint64_t revision = policy_.snapshot().sandbox_revision;
    if (files_ && revision == files_revision_) return {};
    if (files_) files_->take_events();
    files_ =
        TRY(FileWatch::start(loop_, policy_.invocation(), [this](const Event& event) { take_event(event); }));
    files_revision_ = revision;
    return {};
  }

  // Never waits, since the gate may be waiting for us. A writable socket has room for any one message.
  void tell_gate(messages::News news) {
    constexpr size_t kMostUnsent = 4096;
    if (unsent_.size() >= kMostUnsent && std::holds_alternative<Event>(news)) return;
    unsent_.push_back(std::move(news));
    // At once where that can be, so that it arrives before whatever the server does next.
    ipc::has_room(to_gate_.fd()) ? send_news() : writable_.want(Watch::kWrite);
  }

  void send_news() {
    std::ignore = to_gate_.send<messages::News>(unsent_.front());
    unsent_.pop_front();
    writable_.want(unsent_.empty() ? 0 : Watch::kWrite);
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
    tell_gate(messages::Ending{});
    workers_.end_all(SIGTERM);
    if (!last_chance_.pending()) last_chance_ = Timer(loop_, 2 * kGrace, [this] { gate_.signal(SIGKILL); });
  }

  EventLoop& loop_;
  LivePolicy& policy_;
  const gate::Briefing& briefing_;
  journal::Launch& journal_;
  Notifier& notifier_;
  GatePresence presence_;
  CallExplainer explainer_;
  FileReports reports_;
  Fd board_;  // A broker::CallBoard.
  Workers workers_;
  PolicyFollower follower_;
  QuestionBudget budget_;
  GrantOffers offers_;
  WriteOffers writes_;
  Requests requests_;
  Process gate_;
  ipc::Channel from_gate_{Fd()};
  ipc::Channel to_gate_{Fd()};
  std::deque<messages::News> unsent_;
  Watch writable_;
  std::unique_ptr<FileWatch> files_;
  uint64_t files_revision_ = 0;
  Advise advise_;
  Strings hosts_advised_on_;
  std::unique_ptr<Signals> signals_;

  Timer last_chance_;
  int ending_signal_ = 0;
  bool gate_has_ended_ = false;
};

Result<std::unique_ptr<LivePolicy>> prepare(const Invocation& invocation, journal::Launch& journal,
                                            std::optional<trust::Awaited>& awaited) {
  auto policy =
      TRY(LivePolicy::start(invocation, [&](const Event& refusal) { awaited = trust::awaited_by(refusal); }));
  // The users of `serve` must neither learn which of this machine's files exist, nor grant themselves any.
  if (invocation.user.empty()) policy->compartment().attend();
  const journal::Place place{invocation.caller.policy_file, project_of(invocation)};
  TRY(journal.append(
      {EventKind::launch, Verdict::allow, invocation.entry.name, RuleId::lock, "it matches its pin"},
      {.place = &place}));
  return policy;
}

}  // namespace

Result<int> serve_entry(const Invocation& invocation, int input, int output, const Advisers& advisers) {
  const int64_t policy_read_at = unix_milliseconds() - 50;  // The caller has just read it.
  const Unblocked unblocked_input(input);
  const Unblocked unblocked_output(output);
  const auto loop = TRY(EventLoop::create());
  Notifier notifier(invocation.caller, invocation.entry.name);
  auto journal = journal::Launch::open({.caller = invocation.caller,
                                        .server = invocation.entry.name,
                                        .settings = invocation.policy.journal,
                                        .project = project_of(invocation),
                                        .client = invocation.user.empty() ? "" : "http",
                                        .user = invocation.user});
  const Clock::time_point began = Clock::now();
  std::optional<trust::Awaited> awaited;
  const auto record_end = [&](const Result<ExitStatus>& status) {
    const Event event = status ? Event{EventKind::exit, Verdict::allow, invocation.entry.name, RuleId::none,
                                       "the server " + status->describe()}
                               : Event{EventKind::launch, Verdict::refuse, invocation.entry.name,
                                       RuleId::none, status.error().message};
    if (!status) notifier.tell(event, awaited);
    if (!journal) return;
    const auto lasted = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - began);
    std::ignore = journal->append(event, {.microseconds = lasted.count()});
    std::ignore = journal->close();
  };
  const auto give_up = [&](const Error& error) {
    if (!awaited) std::ignore = trust::note_failed_start(invocation.entry, invocation.caller, error.message);
    record_end(Failure(error));
    return explain_to_client(error, input, output);
  };

  if (!journal) return give_up(journal.error());
  const auto policy = prepare(invocation, *journal, awaited);
  if (!policy) return give_up(policy.error());
  const auto briefing = brief(invocation);
  if (!briefing) return give_up(briefing.error());
  if (const auto shared = (*policy)->share_credentials_with(briefing->membership); !shared)
    return give_up(shared.error());
  auto monitor = std::make_unique<Monitor>(*loop, **policy, *briefing, *journal, notifier, policy_read_at);
  if (const auto started = monitor->start(input, output); !started) return give_up(started.error());
  const Result<ExitStatus> status = monitor->run(advisers);
  if (monitor->ended_unanswered() && (!status || status->code != 0)) {
    std::ignore =
        trust::note_failed_start(invocation.entry, invocation.caller,
                                 status ? fmt::format("the server {} before it answered", status->describe())
                                        : status.error().message);
  }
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
