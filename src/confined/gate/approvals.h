#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "confined/gate/checklist.h"
#include "confined/gate/reporter.h"

namespace bulkhead::gate {

// How long a question, a "once" and a held result last.
inline constexpr auto kAnswerPatience = std::chrono::minutes(10);

// The open questions about one message.
struct Petition {
  std::vector<Question> questions;
  std::string detail;       // The arguments, or the held text.
  std::string fingerprint;  // Of the exact message.
  bool about_answer = false;
};

// The user's answers: what has been said yes to, and the two ways of asking.
class Approvals {
 public:
  Approvals(std::string server, bool has_policy_entry, const Checklists& checks, MonitorLink& monitor,
            Reporter& reporter)
      : server_(std::move(server)),
        has_policy_entry_(has_policy_entry),
        checks_(checks),
        monitor_(monitor),
        reporter_(reporter) {}

  // Removes the questions that have a yes. If none is left, it uses up a "once" and returns true.
  bool settle(Petition& petition, const journal::Context& context);

  // An approved call has asked for input; and its next round has come, which the same yes covers.
  void suspend(const Petition& petition);
  void resume(const Petition& petition);

  // The params of an elicitation/create, and what its result means.
  std::string form_for(const Petition& petition, const journal::Context& context);
  bool take_form_answer(const Petition& petition, json::Value result, const journal::Context& context);

  // Where the client cannot ask: the refusal that names `bulkhead approve ID`.
  Event leave_for_terminal(const Petition& petition);

  static Event declined(const Petition& petition);

 private:
  void grant(const Petition& petition, Scope scope, const journal::Context& context, bool is_stored = false);
  bool can_be_permanent(const Petition& petition) const;

  std::string server_;
  bool has_policy_entry_;
  const Checklists& checks_;
  MonitorLink& monitor_;
  Reporter& reporter_;
  std::set<std::string> for_session_;
  std::map<std::string, Clock::time_point> for_once_;  // With their expiry.
  std::map<std::string, Clock::time_point> suspended_;
};

}  // namespace bulkhead::gate
