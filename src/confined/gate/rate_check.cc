#include <deque>

#include "confined/gate/permission_checks.h"
#include "lib/base/event_loop.h"

namespace bulkhead::gate {
namespace {

class RateCheck final : public Check {
 public:
  explicit RateCheck(const policy::Entry& entry) : entry_(entry) {}

  void check(const Passage& passage, Assessment& assessment) override {
    if (!counts(passage)) return;
    const auto minute_ago = Clock::now() - std::chrono::minutes(1);
    while (!recent_.empty() && recent_.front() <= minute_ago) recent_.pop_front();
    if (recent_.size() < entry_.limits.calls_per_minute) return;
    const auto wait = std::chrono::ceil<std::chrono::seconds>(recent_.front() - minute_ago);
    assessment.refusal =
        Event{EventKind::call,
              Verdict::refuse,
              std::string(passage.subject),
              RuleId::calls_per_minute,
              fmt::format("the rate limit of {} calls a minute is reached; the next may go in {} seconds",
                          recent_.size(), wait.count()),
              edit_policy_fix(entry_, EntryEdit::raise_calls_per_minute)};
  }

  void forwarded(const Passage& passage) override {
    if (counts(passage)) recent_.push_back(Clock::now());
  }

 private:
  bool counts(const Passage& passage) const {
    return entry_.limits.calls_per_minute > 0 && passage.message.is_request() &&
           passage.method == "tools/call";
  }

  const policy::Entry& entry_;
  std::deque<Clock::time_point> recent_;
};

}  // namespace

std::unique_ptr<Check> make_rate_check(const policy::Entry& entry) {
  return std::make_unique<RateCheck>(entry);
}

}  // namespace bulkhead::gate
