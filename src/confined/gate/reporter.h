#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "confined/gate/session_ports.h"
#include "model/managed/managed_refusals.h"

namespace bulkhead::gate {

// The lines as one text, each marked as bulkhead's.
std::string as_block(const Strings& lines);

// A state of affairs that lasts until the user ends it.
enum class Topic { policy, tools, prompts, instructions };

// Where the gate's decisions go: the journal, stderr, the user, and tool results. A result that went well
// gets a line only if the user must act, and only once.
class Reporter {
 public:
  Reporter(const PolicySnapshot& policy, JournalPort& journal, MonitorPort& monitor,
           const Scheduler& scheduler)
      : policy_(policy),
        journal_(journal),
        monitor_(monitor),
        scheduler_(scheduler),
        records_answers_(journal.wants_answers()) {}

  // The event as one line, and a command by itself, as they must be typed for this gate's policy.
  std::string words(const Event& event) const {
    return describe(managed::attributed(event, policy_.entry.imposed), policy_.policy_for_fix);
  }
  std::string command(const Fix& fix) const { return fix_text(fix, policy_.policy_for_fix); }

  // Writes to the journal. A message that is allowed may be forwarded only if this succeeds.
  Result<> record(const Event& event, const journal::Context& tied_to = {});

  // To the journal and stderr: enough for a refusal that is also the answer to a request.
  void refused(const Event& event, const journal::Context& context = {});

  // Also notifies the user, once for each distinct event: for what no answer will show. Returns whether it
  // was the first.
  bool tell_user(const Event& event, const journal::Context& context = {});
  // Only the notification, for an event that is in the journal.
  bool notify_once(const Event& event);

  // For the next tool result, since the user must act on it.
  void tell_model(const Event& event);
  // Its cause has gone before a result could carry it.
  void forget_notices(const Rule& rule);

  // The next tool result gets this line, unless it has been told, or is replaced before that. An empty line
  // says that the matter is settled.
  void set_standing(Topic topic, const std::string& line);

  // Keeps what may explain why this call goes wrong, if it does.
  void explain(uint64_t call, const Event& event);
  Strings take_explanations(uint64_t call);

  // Tells the user and the model. The model learns only the rule, since the reason may quote text that is
  // withheld.
  void warn(const Event& event, const journal::Context& context = {});
  // The rules that they were about have been edited.
  void forget_warnings() { warning_rules_.clear(); }

  // Records the notes of the checks, and passes on those that are warnings.
  void report(const std::vector<Event>& notes, const journal::Context& context);

  // From the monitor, such as of a protected file; or a connection that was allowed.
  void observed(const Event& event, const journal::Context& context);

  void name_client(std::string_view name) { journal_.name_client(name); }

  // Where spans are exported, each request has a record of its end. `arrived` is from note_arrival().
  Clock::time_point note_arrival() const { return records_answers_ ? scheduler_.now() : Clock::time_point(); }
  bool records_answers() const { return records_answers_; }
  void answered(const Event& event, journal::Context context, Clock::time_point arrived);

  void log(std::string_view line) { journal_.log(line); }

  bool has_lines_due() const;
  // The text to add to a tool result: these lines, and those that are due.
  std::string take_lines(Strings lines = {});

 private:
  struct Standing {
    std::string line;
    bool is_told = false;
  };

  bool is_first_report(const Event& event);

  const PolicySnapshot& policy_;
  JournalPort& journal_;
  MonitorPort& monitor_;
  const Scheduler& scheduler_;
  bool records_answers_;
  Clock::time_point minute_end_;
  size_t complaints_this_minute_ = 0;
  std::set<std::string> told_;
  std::vector<Event> notices_;
  std::map<Topic, Standing> standing_;
  std::map<uint64_t, Strings> explanations_;  // By call.
  Strings warning_rules_;
};

}  // namespace bulkhead::gate
