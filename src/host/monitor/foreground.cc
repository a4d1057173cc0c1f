#include "host/monitor/foreground.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <list>
#include <set>

#include "host/journal/launch_journal.h"
#include "host/monitor/file_events.h"
#include "host/monitor/file_watch.h"
#include "host/monitor/signals.h"
#include "host/plan/find_protection.h"
#include "lib/base/outbox.h"
#include "lib/base/paths.h"
#include "lib/ipc/packets.h"

namespace bulkhead::monitor {
namespace {

bool is_pipe_or_socket(int fd) {
  struct stat status{};
  return ::fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

std::optional<std::string> read_once(int fd) {
  std::array<char, 65536> buffer;  // Filled by read.
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return "";
  return count > 0 ? std::optional(std::string(buffer.data(), count)) : std::nullopt;
}

class InputRelay {
 public:
  InputRelay(EventLoop& loop, int from, Fd to)
      : outbox_(loop, std::move(to), [this] { watch_.want(outbox_.closed() ? 0 : Watch::kRead); }),
        watch_(loop, from, Watch::kRead, [this, from](uint32_t) {
          const auto bytes = read_once(from);
          bytes ? outbox_.send(*bytes) : outbox_.close_when_drained();
          if (!bytes || outbox_.backlog() > 0) watch_.want(0);
        }) {}

 private:
  Outbox outbox_;
  Watch watch_;
};

class OutputRelay {
 public:
  OutputRelay(EventLoop& loop, Fd from, int to)
      : from_(std::move(from)),
        to_(to),
        watch_(loop, from_.get(), Watch::kRead, [this](uint32_t) { copy_some(); }) {}

  bool copy_some() {
    const auto bytes = from_ ? read_once(from_.get()) : std::nullopt;
    if (bytes && write_all(to_, *bytes)) return !bytes->empty();
    watch_.cancel();
    from_.close();
    return false;
  }

 private:
  Fd from_;
  int to_;
  Watch watch_;
};

// Puts pipes in place of those streams that may not enter a sandbox.
struct Relays {
  std::optional<InputRelay> input;
  std::list<OutputRelay> outputs;
  std::vector<Fd> inner_ends;

  Result<> interpose(EventLoop& loop, sandbox::Streams& streams) {
    for (int* stream : {&streams.input, &streams.output, &streams.errors}) {
      if (*stream < 0 || is_pipe_or_socket(*stream)) continue;
      Pipe pipe = TRY(make_pipe());
      const bool inward = stream == &streams.input;
      TRY(set_nonblocking(inward ? pipe.write.get() : pipe.read.get()));
      if (inward) {
        input.emplace(loop, *stream, std::move(pipe.write));
      } else {
        outputs.emplace_back(loop, std::move(pipe.read), *stream);
      }
      *stream = inner_ends.emplace_back(std::move(inward ? pipe.read : pipe.write)).get();
    }
    return {};
  }
};

// Tells of a command's file events on stderr, each once.
class FileEventPrinter {
 public:
  explicit FileEventPrinter(const Strings& command) : command_(command) {}

  void take(const messages::FileEvent& file) {
    using Telling = messages::FileEvent::Telling;
    if (file.telling == Telling::never) return;
    const auto names_it = [&](const std::string& word) {
      return word.contains(file_name(file.event.subject));
    };
    if (file.telling != Telling::if_relevant || std::ranges::any_of(command_, names_it))
      return print(file.event);
    // The last are the likeliest cause of a failure.
    if (possible_causes_.size() == kMostCauses) possible_causes_.pop_front();
    possible_causes_.push_back(file.event);
  }

  void explain_failure() {
    for (const Event& event : possible_causes_) print(event);
  }

 private:
  static constexpr size_t kMostCauses = 3;
  static constexpr size_t kMostLines = 2000;

  void print(const Event& event) {
    if (printed_.size() < kMostLines && printed_.insert(describe(event)).second) say_line(describe(event));
  }

  const Strings& command_;
  std::list<Event> possible_causes_;
  std::set<std::string> printed_;
};

}  // namespace

Result<ExitStatus> run_in_foreground(Compartment& compartment, sandbox::Streams streams,
                                     const std::function<void(const Event&)>& on_event,
                                     CallObserver::Handlers observed) {
  const auto loop = TRY(EventLoop::create());
  Relays relays;
  TRY(relays.interpose(*loop, streams));
  const auto files = TRY(FileWatch::start(*loop, compartment.invocation(), on_event));
  // Caught before the program starts, so that it misses none that comes once it has.
  std::function<void(int)> pass_on;
  const auto signals = TRY(Signals::catch_in(*loop, [&](int number) { pass_on(number); }));
  Running running = TRY(compartment.start(streams));
  relays.inner_ends.clear();
  running.attend(*loop, std::move(observed));

  Timer grace;
  pass_on = [&](int number) {
    running.signal(number);
    // An interactive program may take Ctrl-C and carry on.
    if (number != SIGINT && !grace.pending()) grace = Timer(*loop, kGrace, [&] { running.signal(SIGKILL); });
  };
  Watch events;
  const auto take_event = [&] {
    const auto event = ipc::receive_packet<Event>(running.events.get());
    if (!event) events.cancel();
    if (!event && event.error().code == EBADMSG) running.signal(SIGKILL);
    if (event && *event) on_event(**event);
    return event && *event;
  };
  events = Watch(*loop, running.events.get(), Watch::kRead, [&](uint32_t) { take_event(); });
  const Watch ended(*loop, running.fd(), Watch::kRead, [&](uint32_t) { loop->stop(); });
  loop->run();

  for (OutputRelay& relay : relays.outputs) {
    while (relay.copy_some()) {
    }
  }
  if (running.network && running.network->started_late()) {
    pollfd report{running.events.get(), POLLIN, 0};
    ::poll(&report, 1, 20);  // The proxy may be only now reading what woke it.
  }
  while (take_event()) {
  }
  files->take_events();
  const ExitStatus status = running.wait();
  running.catch_up();
  return status;
}

Result<int> execute(const Invocation& invocation) {
  // A nameless command has no identity to pin, and no home to come back to.
  const bool anonymous = invocation.entry.unnamed;
  Admitted admitted;
  if (!invocation.entry.ad_hoc) admitted = TRY(admit(invocation));
  Compartment compartment = TRY(Compartment::prepare(invocation, std::move(admitted),
                                                     anonymous ? Home::throw_away : Home::as_the_entry_says));

  // Nor is it a server: it enters the journal only once there is a decision to record.
  const std::string launch = journal::Launch::new_id();
  compartment.tie_changes(launch);
  std::optional<journal::Launch> journal;
  const auto open_journal = [&]() -> Result<> {
    if (journal) return {};
    journal.emplace(TRY(journal::Launch::open(invocation.caller.folders, invocation.entry.name,
                                              invocation.policy.journal, launch)));
    return journal->append(
        {EventKind::launch, Verdict::allow, invocation.command.front(), RuleId::none, "bulkhead exec"});
  };
  if (!anonymous) TRY(open_journal());

  std::set<std::string> told;
  const auto on_event = [&](const Event& event) {
    if (told.contains(describe(event))) return;
    if (open_journal()) std::ignore = journal->append(event);
    if (event.verdict == Verdict::allow || told.size() >= 2000) return;
    if (event.kind == EventKind::egress) told.insert(describe(event));
    say_line(describe(event));
  };
  FileEventPrinter printer(invocation.command);
  std::optional<Result<plan::Protection>> protection;  // Most commands cause no report.
  const auto on_files = [&](const broker::FileReport& report, const Strings& ids) {
    if (!protection)
      protection = plan::find_protection(invocation.entry, invocation.caller, launch_of(invocation));
    for (const messages::FileEvent& file :
         file_events(report, ids, protection->value_or(plan::Protection()), "")) {
      if (open_journal()) std::ignore = journal->append(file.event);
      printer.take(file);
    }
  };
  const auto status = run_in_foreground(compartment, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, on_event,
                                        {.on_files = on_files});
  if (status && status->shell_code() != 0) printer.explain_failure();
  if (journal) {
    const std::string how = status ? status->describe() : status.error().message;
    std::ignore = journal->append({EventKind::exit, status ? Verdict::allow : Verdict::refuse,
                                   invocation.entry.name, RuleId::none, how});
    std::ignore = journal->close();
  }
  return TRY(status).shell_code();
}

}  // namespace bulkhead::monitor
