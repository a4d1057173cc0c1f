#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "cli/command.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "host/policy_file/load.h"
#include "host/telemetry/export_report.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "tools/log/journal_reader.h"
#include "tools/log/journal_verify.h"

namespace bulkhead::cli {
namespace {

constexpr size_t kLogDefaultLimit = 100;

// A misspelt filter would otherwise read as a clean log.
Result<Strings> log_words(const Arguments& arguments, std::string_view option, const Strings& known) {
  for (const auto& word : arguments.all(option)) {
    const auto nearest = nearest_word(word, known);
    if (nearest && std::ranges::find(known, word) == known.end()) {
      return fail_usage("there is no {} '{}'. Did you mean '{}'?", option, visible(word), *nearest);
    }
  }
  return arguments.all(option);
}

Result<journal::Filter> log_filter(const Arguments& arguments, const Caller& caller) {
  journal::Filter filter{.server = arguments.operands.empty() ? "" : arguments.operands.front(),
                         .launch = arguments.value("launch"),
                         .tool = arguments.value("tool"),
                         .user = arguments.value("user"),
                         .text = arguments.value("grep"),
                         .host = arguments.value("host"),
                         .account = arguments.value("account"),
                         .client = arguments.value("client")};
  if (arguments.has("project")) {
    const std::string folder =
        join_path(caller.working_folder, expand_home(arguments.value("project"), caller.folders.home));
    filter.project = visible(real_path(folder).value_or(folder));
    while (filter.project.size() > 1 && filter.project.ends_with('/')) filter.project.pop_back();
  }
  filter.kinds = TRY(log_words(arguments, "kind", all_spellings<EventKind>()));
  filter.verdicts = TRY(log_words(arguments, "verdict", all_spellings<Verdict>()));
  filter.call = TRY(count_option(arguments, "call", 0));
  filter.since = TRY(time_option(arguments, "since"));
  filter.until = TRY(time_option(arguments, "until"));
  return filter;
}

std::string log_line(const journal::Record& record, const Palette& palette) {
  const EventText& event = record.event;
  const auto verdict = from_spelling<Verdict>(event.verdict);
  const bool stopped = verdict == Verdict::refuse || verdict == Verdict::withhold;
  const Tone tone = verdict == Verdict::allow ? Tone::good : stopped ? Tone::bad : Tone::warning;
  Strings cells{palette.paint(Tone::faint, record.time), palette.paint(Tone::strong, record.server),
                fmt::format("{:<8}", event.kind), palette.paint(tone, fmt::format("{:<8}", event.verdict))};
  if (record.call != 0) cells.push_back(fmt::format("#{} {}", record.call, record.tool));
  if (!event.subject.empty() && (record.call == 0 || event.subject != record.tool))
    cells.push_back(event.subject);
  if (!record.request.method.empty()) cells.push_back(record.request.method + " " + record.request.path);
  Strings details;
  if (record.values.is_object()) {
    for (const auto& argument : record.values.get_object())
      details.push_back(fmt::format("{}={}", std::string_view(argument.key()), to_json(argument.value())));
  } else {
    for (const auto& [name, shape] : record.arguments) details.push_back(fmt::format("{}={}", name, shape));
  }
  if (!record.ending.error.empty()) details.push_back("error " + record.ending.error);
  if (record.microseconds > 0) details.push_back(fmt::format("{} ms", record.microseconds / 1000));
  if (!record.origin.user.empty()) details.push_back("by " + record.origin.user);
  if (!details.empty()) cells.push_back(palette.paint(Tone::faint, join(details, " ")));
  if (!event.reason.empty()) cells.push_back(describe(event));
  return std::string(trim(join(cells, "  ")));
}

Result<> log_print(const std::vector<journal::Record>& records, const Arguments& arguments,
                   const Caller& caller) {
  const Palette palette(caller.environment);
  std::string text;
  for (const auto& record : records) {
    text += arguments.has("json") ? to_json(journal::record_to_json(record)) : log_line(record, palette);
    text += '\n';
  }
  return write_all(STDOUT_FILENO, text);
}

Result<> log_follow(journal::Follower& follower, const std::vector<journal::Record>& shown,
                    const Arguments& arguments, const Caller& caller) {
  std::set<std::string> seen;
  for (const auto& record : shown) seen.insert(record.cursor());
  for (;;) {
    // stdout is polled for errors alone: `log --follow | head` must end when head does.
    pollfd waited[] = {{follower.fd(), POLLIN}, {STDOUT_FILENO, 0}};
    if (::poll(waited, 2, -1) < 0 && errno != EINTR) return fail_errno("wait for the journal");
    if (waited[1].revents != 0) return {};
    auto records = TRY(follower.take());
    std::erase_if(records, [&](const journal::Record& record) { return seen.erase(record.cursor()) > 0; });
    TRY(log_print(records, arguments, caller));
  }
}

Result<> log_show(const Arguments& arguments, const Caller& caller) {
  const journal::Filter filter = TRY(log_filter(arguments, caller));
  const bool bounded_otherwise = arguments.has("all") || filter.since != 0 || !filter.launch.empty();
  const uint64_t limit =
      TRY(count_option(arguments, "last", bounded_otherwise ? SIZE_MAX : kLogDefaultLimit));
  std::optional<journal::Follower> follower;  // First, so that nothing falls between the page and it.
  if (arguments.has("follow")) follower = TRY(journal::Follower::start(caller.folders, filter));
  journal::Page page = TRY(journal::read_page(caller.folders, filter, limit));
  std::ranges::reverse(page.records);
  if (page.more && !arguments.has("last")) say("showing the last {} records; --all shows every one", limit);
  TRY(log_print(page.records, arguments, caller));
  if (follower) return log_follow(*follower, page.records, arguments, caller);
  if (page.records.empty() && !page.more && !arguments.has("json")) say("the journal has no such records");
  return {};
}

std::string log_verdict(const journal::Verification& verification, const Palette& palette) {
  std::string text;
  for (const auto& finding : verification.findings) {
    text += finding.is_tampering() ? palette.paint(Tone::bad, "tampered")
                                   : palette.paint(Tone::faint, "note    ");
    if (!finding.launch.empty()) text += fmt::format("  launch {}:", visible(finding.launch));
    text += fmt::format("  {}\n", finding.detail);
  }
  const std::string outcome = verification.intact()
                                  ? palette.paint(Tone::good, "The journal is intact")
                                  : palette.paint(Tone::bad, "The journal was tampered with");
  return text + fmt::format("{}. Launches: {}. Records that verify: {}.\n", outcome, verification.launches,
                            verification.records);
}

bool log_has_more_than(std::string_view action, const Arguments& arguments) {
  const auto is_filter = [&](const auto& option) {
    return option.first != action && option.first != "json" && option.first != "policy";
  };
  return !arguments.operands.empty() || std::ranges::any_of(arguments.options, is_filter);
}

Result<int> log_send(const Arguments& arguments, const Caller& caller) {
  if (log_has_more_than("send", arguments))
    return fail_usage("--send sends all that waits, and takes no filter");
  const policy::JournalSettings settings = TRY(policy::load(caller)).journal;
  if (settings.destinations().empty())
    return fail_usage("the policy names no collector; set `endpoint` in [journal.export]");
  const auto before = telemetry::report_exports(caller.folders, settings);
  TRY(telemetry::send_now(caller, settings));
  const auto after = telemetry::report_exports(caller.folders, settings);
  JsonArray reports;
  bool went_well = true;
  for (size_t at = 0; at < settings.destinations().size(); ++at) {
    const journal::ExportStatus& status = after[at].status;
    went_well &= status.trouble.empty() && status.lost == before[at].status.lost &&
                 status.flushed != before[at].status.flushed;
    reports.push_back(after[at].json());
    if (!arguments.has("json")) fmt::print("{}: {}\n", status.endpoint, after[at].text());
  }
  if (arguments.has("json"))
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1}, {"export", reports}}));
  return went_well ? 0 : 1;
}

Result<int> log_verify(const Arguments& arguments, const Caller& caller) {
  if (log_has_more_than("verify", arguments))
    return fail_usage("--verify checks the whole journal, and takes no filter");
  const journal::Verification verification = TRY(journal::verify(caller.folders));
  const std::string report = arguments.has("json")
                                 ? to_pretty_json(journal::verification_to_json(verification))
                                 : log_verdict(verification, Palette(caller.environment));
  TRY(write_all(STDOUT_FILENO, report));
  return verification.intact() ? 0 : 1;
}

Result<int> run_log(const Arguments& arguments, const Caller& caller) {
  if (arguments.has("verify")) return log_verify(arguments, caller);
  if (arguments.has("send")) return log_send(arguments, caller);
  const auto shown = log_show(arguments, caller);
  if (!shown && shown.error().code != EPIPE) return Failure(shown.error());
  return 0;
}

}  // namespace

Command log_command() {
  return {.name = "log",
          .summary = "Show, follow or verify the journal",
          .operands = "[NAME]",
          .most_operands = 1,
          .options = {{"kind", "KIND", "Only launch, call, egress, approval, pin, ... records", true},
                      {"verdict", "VERDICT", "Only allow, refuse, ask, rewrite, withhold or warn", true},
                      {"tool", "TOOL", "Only what happened during calls of this tool"},
                      {"launch", "ID", "Only this launch"},
                      {"call", "NUMBER", "Only this call of a launch"},
                      {"user", "USER", "Only calls by this user of `bulkhead serve`"},
                      {"account", "NAME", "Only what ran as this user of the system"},
                      {"host", "NAME", "Only what ran on the machine of this name"},
                      {"client", "NAME", "Only for a client whose name begins so"},
                      {"project", "FOLDER", "Only in this project, or one inside it"},
                      {"grep", "TEXT", "Only records that hold this text, in any case"},
                      {"since", "TIME", "From this age (15m, 2h, 7d) or UTC time"},
                      {"until", "TIME", "Before this age or UTC time"},
                      {"last", "COUNT", "This many of the newest records (default 100)"},
                      {"all", "", "Every record that matches"},
                      {"follow", "", "Keep printing records as they are written"},
                      {"verify", "", "Check that no record was edited, removed or reordered"},
                      {"send", "", "Send what waits for the policy's collectors now, and say how that went"},
                      kJsonOption},
          .examples = {"bulkhead log github --verdict refuse --since 2h", "bulkhead log --follow --json",
                       "bulkhead log --verify"},
          .run = run_log};
}

}  // namespace bulkhead::cli
