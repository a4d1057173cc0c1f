#include "host/monitor/file_reports.h"

#include <algorithm>
#include <utility>

#include "host/monitor/file_events.h"
#include "lib/base/paths.h"

namespace bulkhead::monitor {
namespace {

constexpr size_t kMostUnfetched = 4096;
constexpr size_t kMostWritesHeld = 4 * broker::HeldWrite::kMostInCall;
constexpr size_t kMostRefusalsKept = 256;

}  // namespace

void FileReports::take(const broker::FileReport& report, const Strings& ids) {
  if (report.empty()) return;
  broker::FileReport rest{.sealed = report.sealed};
  for (const broker::FileRefusal& refusal : report.refusals)
    (refusal.is_checkout && skipped_.size() < kMostUnfetched ? skipped_ : rest.refusals).push_back(refusal);
  const PolicySnapshot& policy = policy_.snapshot();
  for (messages::FileEvent& added : file_events(rest, ids, policy.protection, policy.policy_for_fix)) {
    if (added.event.verdict == Verdict::refuse) refused_.push_back({added.event, Clock::now()});
    if (refused_.size() > kMostRefusalsKept) refused_.pop_front();
    if (news_.events.size() < kMostUnfetched) news_.events.push_back(std::move(added));
  }
  for (const broker::HeldWrite& write : report.held) hold(write);
  if (!std::exchange(is_announced_, true)) on_news_();
}

void FileReports::hold(const broker::HeldWrite& write) {
  if (held_.size() < kMostWritesHeld || held_.contains(write.path)) {
    held_[write.path] = write;
    news_.has_held_writes = true;
  } else if (news_.events.size() < kMostUnfetched) {
    news_.events.push_back(
        {{EventKind::file, Verdict::warn, write.path, RuleId::protect,
          fmt::format("The write to {} was NOT made, whatever the server reports: too many "
                      "others wait for the user.",
                      visible(write.path, 300))},
         messages::FileEvent::Telling::as_failure});
  }
}

std::vector<broker::HeldWrite> FileReports::take_held() {
  std::vector<broker::HeldWrite> writes;
  for (auto& [path, write] : std::exchange(held_, {})) writes.push_back(std::move(write));
  return writes;
}

messages::FileNews FileReports::fetch(const std::function<void()>& catch_up) {
  is_announced_ = true;
  if (catch_up) catch_up();
  is_announced_ = false;
  const PolicySnapshot& policy = policy_.snapshot();
  for (Event& event :
       unfinished_checkout(std::exchange(skipped_, {}), policy.protection, policy.policy_for_fix))
    news_.events.push_back({std::move(event), messages::FileEvent::Telling::at_any_cost});
  return std::exchange(news_, {});
}

bool FileReports::has_told(const Event& explanation, Clock::time_point start) const {
  if (explanation.kind != EventKind::file || need_in(explanation.fix) != nullptr) return false;
  // An explanation names the nearest folder that exists, where the file does not.
  const std::string path = expand_home(explanation.subject, policy_.snapshot().protection.home);
  return std::ranges::any_of(refused_, [&](const Refused& refused) {
    return refused.time >= start && (has_fix(explanation.fix) ? explanation.fix == refused.event.fix
                                                              : is_within(refused.event.subject, path));
  });
}

}  // namespace bulkhead::monitor
