#pragma once

#include <functional>
#include <list>
#include <optional>
#include <set>
#include <vector>

#include "host/journal/launch_journal.h"
#include "host/monitor/invocation.h"
#include "lib/base/process.h"
#include "model/broker/file_report.h"
#include "model/messages/file_messages.h"
#include "model/protection/protection.h"

namespace bulkhead::monitor {

// Journals what happens to a command that has no gate, and tells the user of each refusal once.
class CommandLog {
 public:
  using Tell = std::function<void(const std::string& line)>;

  // For whoever else explains refusals. It hears of a repeated one too.
  struct Listener {
    std::function<void(const Event& event)> on_event;
    std::function<void(const messages::FileEvent& file)> on_file;
    std::function<void(const Event& notice, const std::vector<broker::FileRefusal>& skipped)> on_checkout;
  };

  // `started_by` is the command of bulkhead's, such as "bulkhead exec".
  CommandLog(const Invocation& invocation, std::string started_by, Tell tell)
      : invocation_(invocation), started_by_(std::move(started_by)), tell_(std::move(tell)) {}

  const std::string& launch() const { return launch_; }

  void listen(Listener listener) { listener_ = std::move(listener); }
  // The user is told only at the end of the checkouts that `catch_up` reports, if their folders are left.
  void postpone_checkouts_in(const std::function<void()>& catch_up);

  // Without this, the command enters the journal only once there is a decision to record.
  Result<> open_journal();

  void record(const Event& event);  // In the journal alone.
  void record_once(const Event& event);
  void take(const Event& event);
  void take_files(const broker::FileReport& report, const Strings& ids);
  void finish(const Result<ExitStatus>& status);

 private:
  void tell_once(const Event& event);
  void record_file(const Event& event);

  const Invocation& invocation_;
  std::string started_by_;
  Tell tell_;
  std::string launch_ = journal::Launch::new_id();
  std::optional<journal::Launch> journal_;
  std::optional<Result<plan::Protection>> protection_;  // Most commands cause no report.
  std::list<Event> possible_causes_;
  std::set<std::string> told_;
  std::set<std::string> refused_files_;
  std::set<std::string> refused_requests_;
  std::optional<Listener> listener_;
  bool is_postponing_ = false;
  std::vector<broker::FileRefusal> postponed_;
};

}  // namespace bulkhead::monitor
