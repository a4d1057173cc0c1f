#pragma once

#include <deque>
#include <memory>
#include <set>
#include <tuple>

#include "confined/broker/broker_process.h"
#include "confined/broker/sandbox_view.h"
#include "model/broker/broker_messages.h"
#include "model/broker/call_board.h"

namespace bulkhead::broker {

// Gathers what the monitor must hear, so that a system call seldom costs a message.
class Reporter {
 public:
  // `board` may be null.
  Reporter(const ipc::Channel& monitor, std::shared_ptr<CallBoard> board, Observing observing)
      : monitor_(monitor), board_(std::move(board)), observing_(observing) {}

  bool observes() const { return observing_ != Observing::nothing; }
  bool is_in_call() const { return board_ && !board_->calls().empty(); }
  void post_news() const;

  void note(sandbox::Attempt attempt, const SandboxView& view);
  void hold(uint64_t call, sandbox::Attempt attempt);  // The call waits for the monitor's Resume.
  Failure refuse(FileRefusal::Act act, const std::string& path, const Judgement& judgement);
  void add(FileRefusal refusal);
  // Whether one more change that is dropped would still be reported.
  bool can_tell_of_dropped() const { return dropped_told_ < kMostDropped; }
  FileReport& files() { return report_.files; }

  void begin_calls();  // What has been reported before is news again.
  bool has_unsent() const;
  bool is_due() const;
  void send();
  void send_early();
  void answer_catch_up();
  void ask_to_renew_files();

 private:
  static constexpr size_t kMostDropped = 4000;

  const ipc::Channel& monitor_;
  std::shared_ptr<CallBoard> board_;
  const Observing observing_;
  Report report_;
  std::deque<sandbox::Attempt> latest_;  // Of those that seemed granted. A symlink may have led one out.
  std::set<std::tuple<sandbox::Attempt::Kind, bool, std::string>> attempts_told_;
  std::set<std::pair<FileRefusal::Act, std::string>> refusals_told_;
  size_t reads_told_ = 0;
  size_t changes_told_ = 0;
  size_t dropped_told_ = 0;
};

}  // namespace bulkhead::broker
