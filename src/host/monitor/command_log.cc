#include "host/monitor/command_log.h"

#include <algorithm>
#include <iterator>

#include "host/monitor/admission.h"
#include "host/monitor/file_events.h"
#include "host/monitor/gate_presence.h"
#include "host/plan/find_protection.h"
#include "lib/base/paths.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::monitor {
namespace {

constexpr size_t kMostCausesTold = 3;
constexpr size_t kMostLinesTold = 2000;
constexpr size_t kMostFilesKept = 5000;

}  // namespace

Result<> CommandLog::open_journal() {
  if (journal_) return {};
  const policy::Entry& entry = invocation_.entry;
  const journal::LaunchSetup setup{
      .caller = invocation_.caller,
      .server = entry.name,
      .settings = invocation_.policy.journal,
      .project = project_of(invocation_),
      .client = entry.is_agent() ? entry.name.substr(policy::kAgentPrefix.size()) : ""};
  journal_.emplace(TRY(journal::Launch::open(setup, launch_)));
  TRY(journal_->append(
      {EventKind::launch, Verdict::allow, invocation_.command.front(), RuleId::none, started_by_}));
  journal_->announce();
  return {};
}

void CommandLog::record(const Event& event) {
  if (open_journal() && journal_->append(event)) journal_->announce();
}

void CommandLog::record_once(const Event& event) {
  if (told_.size() < kMostLinesTold && told_.insert(describe(event)).second) record(event);
}

void CommandLog::tell_once(const Event& event) {
  if (told_.size() < kMostLinesTold && told_.insert(describe(event)).second) tell_(describe(event));
}

// A broker repeats its refusals after each catch-up, and an agent can cause any number of those.
void CommandLog::record_file(const Event& event) {
  if (event.verdict == Verdict::allow ||
      (refused_files_.size() < kMostFilesKept && refused_files_.insert(describe(event)).second))
    record(event);
}

void CommandLog::postpone_checkouts_in(const std::function<void()>& catch_up) {
  is_postponing_ = postponed_.size() < kMostFilesKept;
  catch_up();
  is_postponing_ = false;
}

void CommandLog::take(const Event& given) {
  const Event event = managed::attributed(given, invocation_.entry.imposed);
  if (listener_) listener_->on_event(event);
  const SeenRequest& request = event.request;
  const bool is_new_request = event.verdict != Verdict::allow && !request.method.empty() &&
                              refused_requests_.size() < kMostFilesKept &&
                              refused_requests_.insert(event.subject + request.method + request.path).second;
  if (event.kind == EventKind::egress && !is_new_request && told_.contains(describe(event))) return;
  record(event);
  if (event.verdict != Verdict::allow) tell_once(event);
}

void CommandLog::take_files(const broker::FileReport& report, const Strings& ids) {
  using Telling = messages::FileEvent::Telling;
  if (!protection_)
    protection_ = plan::find_protection(invocation_.entry, invocation_.caller, launch_of(invocation_));
  std::vector<broker::FileRefusal> skipped;
  std::ranges::copy_if(report.refusals, std::back_inserter(skipped), &broker::FileRefusal::is_checkout);
  if (is_postponing_) postponed_.insert(postponed_.end(), skipped.begin(), skipped.end());
  for (messages::FileEvent& file : file_events(report, ids, protection_->value_or(plan::Protection()), "")) {
    file.event = managed::attributed(std::move(file.event), invocation_.entry.imposed);
    record_file(file.event);
    const bool is_checkout = file.telling == Telling::at_any_cost;
    if (listener_) is_checkout ? listener_->on_checkout(file.event, skipped) : listener_->on_file(file);
    if (file.telling == Telling::never || (is_checkout && is_postponing_)) continue;
    const auto names_it = [&](const std::string& word) {
      return word.contains(file_name(file.event.subject));
    };
    if (file.telling != Telling::if_relevant || std::ranges::any_of(invocation_.command, names_it)) {
      tell_once(file.event);
      continue;
    }
    // The last are the likeliest cause of a failure.
    if (possible_causes_.size() == kMostCausesTold) possible_causes_.pop_front();
    possible_causes_.push_back(file.event);
  }
}

void CommandLog::finish(const Result<ExitStatus>& status) {
  if (!postponed_.empty()) {
    for (const Event& event : unfinished_checkout(postponed_, protection_->value_or(plan::Protection()), ""))
      tell_once(event);
  }
  if (status && status->shell_code() != 0) {
    for (const Event& event : possible_causes_) tell_once(event);
  }
  if (!journal_) return;
  record({EventKind::exit, status ? Verdict::allow : Verdict::refuse, invocation_.entry.name, RuleId::none,
          status ? status->describe() : status.error().message});
  std::ignore = journal_->close();
}

}  // namespace bulkhead::monitor
