#include "confined/broker/broker_reporter.h"

#include <algorithm>
#include <iterator>

namespace bulkhead::broker {
namespace {

constexpr size_t kMostLatestAttempts = 64;
constexpr size_t kMostAttemptsTold = 4096;
constexpr size_t kLargestBatch = 256;
constexpr size_t kMostRefusalsOfAnAct = 200;

}  // namespace

void Reporter::post_news() const {
  if (board_) board_->post_news();
}

void Reporter::note(sandbox::Attempt attempt, const SandboxView& view) {
  const sandbox::PlacedMount* mount = view.mount_at(attempt.path);
  if (observing_ != Observing::all_attempts &&
      !sandbox::may_lack(attempt, mount != nullptr ? std::optional(mount->kind) : std::nullopt)) {
    if (latest_.size() == kMostLatestAttempts) latest_.pop_front();
    latest_.push_back(std::move(attempt));
    return;
  }
  if (attempts_told_.size() >= kMostAttemptsTold) attempts_told_.clear();
  if (!attempts_told_.emplace(attempt.kind, attempt.only_resolves, attempt.path).second) return;
  report_.attempts.push_back(std::move(attempt));
  post_news();
}

void Reporter::hold(uint64_t call, sandbox::Attempt attempt) {
  report_.attempts.push_back(std::move(attempt));
  report_.waiting = call;
  post_news();
  send_early();
}

Failure Reporter::refuse(FileRefusal::Act act, const std::string& path, const Judgement& judgement) {
  add({act, path, judgement.level, judgement.pattern});
  return fail_with(EACCES);
}

// Each kind is counted apart, so that a search of the tree cannot crowd out a refused write. What the server
// believes to be done is always told: HeldWrites bounds that.
void Reporter::add(FileRefusal refusal) {
  refusal.path.resize(std::min<size_t>(refusal.path.size(), PATH_MAX));
  if (refusal.seemed_to_succeed) {
    ++dropped_told_;
  } else {
    size_t& told = refusal.act == FileRefusal::Act::read ? reads_told_ : changes_told_;
    if (told >= kMostRefusalsOfAnAct || !refusals_told_.emplace(refusal.act, refusal.path).second) return;
    ++told;
  }
  report_.files.refusals.push_back(std::move(refusal));
  post_news();
}

void Reporter::begin_calls() {
  attempts_told_.clear();
  refusals_told_.clear();
  reads_told_ = changes_told_ = dropped_told_ = 0;
}

bool Reporter::is_due() const { return report_.attempts.size() >= kLargestBatch; }

// A monitor that has gone takes the sandbox with it, which is how this process learns of that.
void Reporter::send() { std::ignore = monitor_.send<Report>(std::exchange(report_, {})); }

bool Reporter::has_unsent() const {
  const FileReport& files = report_.files;
  return !report_.attempts.empty() || !files.held.empty() || !files.sealed.empty() ||
         (!files.refusals.empty() && !is_in_call());
}

// A call's refusals wait for its end, so that one notice can tell of them all.
void Reporter::send_early() {
  std::vector<FileRefusal> waiting;
  if (is_in_call() && report_.files.refusals.size() < kMostDropped) waiting.swap(report_.files.refusals);
  send();
  report_.files.refusals = std::move(waiting);
}

void Reporter::ask_to_renew_files() {
  report_.asks_to_renew_files = true;
  send_early();
}

void Reporter::answer_catch_up() {
  std::ranges::move(std::exchange(latest_, {}), std::back_inserter(report_.attempts));
  report_.answers_catch_up = true;
  send();
}

}  // namespace bulkhead::broker
