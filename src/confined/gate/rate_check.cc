#include <chrono>
#include <deque>

#include "confined/gate/permission_checks.h"

namespace bulkhead::gate {
namespace {

class RateCheck final : public Check {
 public:
  explicit RateCheck(const Scheduler& scheduler) : scheduler_(scheduler) {}

  void check(const CheckInput& input, Assessment& assessment) override {
    if (!counts(input)) return;
    const auto minute_ago = scheduler_.now() - std::chrono::minutes(1);
    while (!recent_.empty() && recent_.front() <= minute_ago) recent_.pop_front();
    if (recent_.size() < input.policy.entry.limits.calls_per_minute) return;
    // A policy with a lower limit may have been put in force, so more than one call may have to age out.
    const uint64_t limit = input.policy.entry.limits.calls_per_minute;
    const auto wait = std::chrono::ceil<std::chrono::seconds>(recent_[recent_.size() - limit] - minute_ago);
    assessment.refusal =
        Event{EventKind::call,
              Verdict::refuse,
              std::string(input.subject),
              RuleId::calls_per_minute,
              fmt::format("the rate limit of {} calls a minute is reached; the next may go in {} seconds",
                          limit, wait.count()),
              edit_policy_fix(input.policy.entry, EntryEdit::raise_calls_per_minute)};
  }

  void forwarded(const CheckInput& input) override {
    if (counts(input)) recent_.push_back(scheduler_.now());
  }

 private:
  static bool counts(const CheckInput& input) {
    return input.policy.entry.limits.calls_per_minute > 0 && input.message.is_request() &&
           input.method == mcp::Method::tools_call;
  }

  const Scheduler& scheduler_;
  std::deque<Clock::time_point> recent_;
};

}  // namespace

std::unique_ptr<Check> make_rate_check(const Scheduler& scheduler) {
  return std::make_unique<RateCheck>(scheduler);
}

}  // namespace bulkhead::gate
