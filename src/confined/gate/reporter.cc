#include "confined/gate/reporter.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "lib/base/hash.h"

namespace bulkhead::gate {
namespace {

template <typename Line>
void add_line(std::vector<Line>& lines, const Line& line) {
  constexpr size_t kMostLines = 5;
  if (std::ranges::count(lines, line) > 0) return;
  if (lines.size() == kMostLines) lines.erase(lines.begin());
  lines.push_back(line);
}

}  // namespace

std::string as_block(const Strings& lines) {
  return lines.empty() ? "" : "[bulkhead] " + join(lines, "\n[bulkhead] ");
}

Result<> Reporter::record(const Event& event, const journal::Context& tied_to) {
  if (has_fix(event.fix)) {
    if (const Event named = managed::attributed(event, policy_.entry.imposed); named != event)
      return record(named, tied_to);
  }
  journal::Context context = tied_to;
  context.policy_for_fix = policy_.policy_for_fix;
  // A server can cause findings, and refused messages, requests and changes to files, at will. Without a
  // limit they would fill the journal, and push out every other server's records.
  constexpr size_t kMostComplaints = 1000;
  const bool is_at_will = event.kind == EventKind::message || event.kind == EventKind::finding ||
                          event.kind == EventKind::file || !event.request.method.empty();
  if (event.verdict == Verdict::allow || !is_at_will) return journal_.append(event, context);
  if (const auto now = scheduler_.now(); now >= minute_end_) {
    minute_end_ = now + std::chrono::minutes(1);
    complaints_this_minute_ = 0;
  }
  if (++complaints_this_minute_ <= kMostComplaints) return journal_.append(event, context);
  if (complaints_this_minute_ > kMostComplaints + 1) return {};
  return journal_.append(
      {EventKind::message, Verdict::warn, "", RuleId::journal,
       fmt::format(
           "over {} refused messages and findings in a minute; the rest of this minute's are not recorded",
           kMostComplaints)},
      {});
}

void Reporter::answered(const Event& event, journal::Context context, Clock::time_point arrived) {
  const auto taken = std::chrono::duration_cast<std::chrono::microseconds>(scheduler_.now() - arrived);
  context.microseconds = std::max<int64_t>(1, taken.count());
  std::ignore = journal_.append(event, context);
}

void Reporter::refused(const Event& event, const journal::Context& context) {
  std::ignore = record(event, context);
  log("bulkhead: " + visible(words(event)));
}

bool Reporter::is_first_report(const Event& event) {
  // After this many distinct events the user gets no more notices. The journal still records them.
  constexpr size_t kMostTold = 500;
  return told_.size() < kMostTold && told_.insert(sha256(event.subject + words(event))).second;
}

bool Reporter::tell_user(const Event& event, const journal::Context& context) {
  refused(event, context);
  return notify_once(event);
}

bool Reporter::notify_once(const Event& event) {
  if (!is_first_report(event)) return false;
  monitor_.notify_user(event);
  return true;
}

void Reporter::set_standing(Topic topic, const std::string& line) {
  if (Standing& standing = standing_[topic]; standing.line != line) standing = {line};
}

void Reporter::explain(uint64_t call, const Event& event) {
  // A call that is cancelled never takes its lines.
  constexpr size_t kMostCalls = 64;
  if (call == 0) return;
  add_line(explanations_[call], words(event));
  if (explanations_.size() > kMostCalls) explanations_.erase(explanations_.begin());
}

Strings Reporter::take_explanations(uint64_t call) {
  auto taken = explanations_.extract(call);
  return taken ? std::move(taken.mapped()) : Strings();
}

void Reporter::warn(const Event& event, const journal::Context& context) {
  if (tell_user(event, context)) add_line(warning_rules_, std::string(event.rule.text()));
}

void Reporter::tell_model(const Event& event) { add_line(notices_, event); }

void Reporter::forget_notices(const Rule& rule) {
  std::erase_if(notices_, [&](const Event& notice) { return notice.rule == rule; });
}

void Reporter::report(const std::vector<Event>& notes, const journal::Context& context) {
  for (const Event& note : notes) {
    const auto marks_it = [&](const Event& other) {
      return other.verdict == Verdict::rewrite && other.rule == note.rule;
    };
    if (note.verdict != Verdict::warn) {
      std::ignore = record(note, context);
    } else if (std::ranges::any_of(notes, marks_it)) {
      tell_user(note, context);  // The model needs no line: the text itself now carries a warning.
    } else {
      warn(note, context);
    }
  }
}

void Reporter::observed(const Event& event, const journal::Context& context) {
  if (event.verdict == Verdict::allow) return void(record(event, context));
  if (event.kind == EventKind::message || event.kind == EventKind::pin) return refused(event, context);
  std::ignore = record(event, context);
  if (!is_first_report(event)) return;
  log("bulkhead: " + words(event));
  monitor_.notify_user(event);
  tell_model(event);
}

bool Reporter::has_lines_due() const {
  const auto is_due = [](const auto& one) { return !one.second.line.empty() && !one.second.is_told; };
  return !notices_.empty() || !warning_rules_.empty() || std::ranges::any_of(standing_, is_due);
}

std::string Reporter::take_lines(Strings lines) {
  for (const Event& notice : std::exchange(notices_, {})) lines.push_back(words(notice));
  for (auto& [topic, standing] : standing_) {
    const bool is_due = !standing.line.empty() && !std::exchange(standing.is_told, true);
    if (is_due && std::ranges::count(lines, standing.line) == 0) lines.push_back(standing.line);
  }
  if (!warning_rules_.empty()) {
    lines.push_back(
        fmt::format("There is a warning about this server (rule: {}). Tell the user to run: bulkhead status",
                    join(std::exchange(warning_rules_, {}), ", ")));
  }
  return as_block(lines);
}

}  // namespace bulkhead::gate
