#include "host/monitor/question_budget.h"

namespace bulkhead::monitor {
namespace {

constexpr auto kRateWindow = std::chrono::minutes(10);
constexpr size_t kMostInVain = 5;
constexpr size_t kMostInAll = 30;

}  // namespace

bool QuestionBudget::is_spent() {
  for (auto* times : {&asked_, &asked_in_vain_})
    times->erase(times->begin(), times->lower_bound(Clock::now() - kRateWindow));
  return asked_in_vain_.size() >= kMostInVain || asked_.size() >= kMostInAll;
}

Clock::time_point QuestionBudget::spend() {
  const Clock::time_point now = Clock::now();
  asked_.insert(now);
  asked_in_vain_.insert(now);
  return now;
}

void QuestionBudget::note_yes(Clock::time_point asked) {
  if (const auto found = asked_in_vain_.find(asked); found != asked_in_vain_.end())
    asked_in_vain_.erase(found);
}

}  // namespace bulkhead::monitor
