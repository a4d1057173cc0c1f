#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "host/monitor/live_policy.h"
#include "host/monitor/question_budget.h"
#include "host/trust/shown_writes.h"
#include "model/messages/file_messages.h"

namespace bulkhead::monitor {

// What one call's held writes are called.
struct HeldWords {
  std::string files;  // "~/shop/.envrc and 2 other protected files"
  std::string act;    // "write to", "deletions of" or "changes to"
  bool is_plural = false;
  bool only_deletes = false;
};

// The questions about held writes that one gate has open. Whoever takes the user's yes makes the writes
// (host/trust/shown_writes.h); this words the question, and tells the gate what came of it.
class WriteOffers {
 public:
  using OnAnswer = std::function<void(const messages::WritesAnswered&)>;

  WriteOffers(const LivePolicy& policy, QuestionBudget& budget, std::string session, std::string launch,
              OnAnswer on_answer)
      : policy_(policy),
        budget_(budget),
        session_(std::move(session)),
        launch_(std::move(launch)),
        on_answer_(std::move(on_answer)) {}

  // Empty if the writes would change nothing.
  std::optional<messages::WriteQuestion> offer(const std::vector<broker::HeldWrite>& held,
                                               const changes::Cause& call);
  // Returns whether the question is now closed.
  bool answer(const messages::AnswerWrites& request);

  // Tells of the answers that have been stored, wherever they were given.
  void take_answers();

 private:
  struct Offer {
    HeldWords words;
    std::string name;  // As trust::keep_writes gave it.
    Clock::time_point time;
  };

  Result<std::string> file_question(trust::ShownWrites& shown, const HeldWords& words);

  const LivePolicy& policy_;
  QuestionBudget& budget_;
  std::string session_;
  std::string launch_;
  OnAnswer on_answer_;
  std::map<std::string, Offer> open_;  // By id.
};

}  // namespace bulkhead::monitor
