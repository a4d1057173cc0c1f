#pragma once

#include <set>

#include "lib/base/event_loop.h"

namespace bulkhead::monitor {

// Bounds the questions that one server can cause, whether about grants or about held writes.
class QuestionBudget {
 public:
  bool is_spent();
  // Counts a question, and returns when it was asked.
  Clock::time_point spend();
  void note_yes(Clock::time_point asked);

 private:
  std::multiset<Clock::time_point> asked_;
  std::multiset<Clock::time_point> asked_in_vain_;  // Those with no yes.
};

}  // namespace bulkhead::monitor
