#include "host/monitor/execute.h"

#include <unistd.h>

#include "host/monitor/command_log.h"
#include "host/monitor/foreground.h"
#include "host/monitor/managed_entry.h"

namespace bulkhead::monitor {

Result<int> execute(const Invocation& given) {
  const auto entry = bound_entry(given);
  if (!entry) return record_refusal(given, entry.error());
  const Invocation invocation{.policy = given.policy,
                              .entry = *entry,
                              .caller = given.caller,
                              .workspace = given.workspace,
                              .command = given.command,
                              .observed = given.observed};
  // A nameless command has no identity to pin, and no home to come back to.
  const bool anonymous = invocation.entry.unnamed;
  Admitted admitted;
  if (!invocation.entry.ad_hoc) admitted = TRY(admit(given));
  Compartment compartment = TRY(Compartment::prepare(invocation, std::move(admitted),
                                                     anonymous ? Home::throw_away : Home::as_the_entry_says));
  const auto loop = TRY(EventLoop::create());
  std::unique_ptr<Foreground> foreground;
  CommandLog log(invocation, "bulkhead exec",
                 [&](const std::string& line) { foreground ? foreground->tell(line) : say_line(line); });
  compartment.tie_changes(log.launch());
  if (!anonymous || !invocation.policy.journal.destinations().empty()) TRY(log.open_journal());

  const auto run = [&]() -> Result<ExitStatus> {
    const Foreground::Handlers handlers{
        [&](const Event& event) { log.take(event); },
        {.on_files = [&](const broker::FileReport& report, const Strings& ids) {
          log.take_files(report, ids);
        }}};
    foreground =
        TRY(Foreground::start(*loop, compartment, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, handlers));
    return foreground->run();
  };
  const Result<ExitStatus> status = run();
  foreground.reset();
  log.finish(status);
  return TRY(status).shell_code();
}

}  // namespace bulkhead::monitor
