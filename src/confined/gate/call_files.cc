#include "confined/gate/call_files.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <utility>

#include "lib/base/paths.h"
#include "model/broker/call_board.h"

namespace bulkhead::gate {
namespace {

using messages::FileEvent;
using Telling = FileEvent::Telling;

// A client may never ask for a task's result.
constexpr size_t kMostUnderWay = 4096;
constexpr size_t kMostCallsWithLines = 64;
constexpr size_t kMostFileEventsOfCall = 64;
constexpr size_t kMostFileLines = 5;
constexpr size_t kMostRoutinesRecorded = 4096;

bool names_file(const Exchange& call, const Event& event) {
  return call.request.params().raw().contains(file_name(event.subject));
}

}  // namespace

std::vector<changes::Cause> CallFiles::latest_calls() const {
  std::vector<changes::Cause> calls;
  for (const auto& [number, call] :
       under_way_ | std::views::reverse | std::views::take(broker::CallBoard::kMostCalls))
    calls.push_back({static_cast<int64_t>(number), call.tool});
  std::ranges::reverse(calls);
  return calls;
}

void CallFiles::begin(const Exchange& call, bool claims_to_only_read) {
  if (under_way_.size() == kMostUnderWay) under_way_.erase(under_way_.begin());
  under_way_[call.call] = {call.subject.substr(0, broker::CallBoard::kLongestTool), call.origin,
                           claims_to_only_read};
  post();
}

void CallFiles::catch_up() {
  const bool has_unfetched = std::exchange(has_unfetched_news_, false);
  if (parts_.monitor.take_board_news() || has_unfetched) take(parts_.monitor.fetch_file_news(true));
}

void CallFiles::note_news() {
  has_unfetched_news_ = !under_way_.empty();
  if (!has_unfetched_news_) take(parts_.monitor.fetch_file_news(false));
}

void CallFiles::take_answer(uint64_t ended) {
  catch_up();
  if (under_way_.erase(ended) > 0) post();
}

void CallFiles::end_all() {
  catch_up();
  under_way_.clear();
  post();
}

void CallFiles::forget(const Exchange& exchange) {
  // It was cancelled, or ran out of time.
  if (exchange.at_server && exchange.request.has(mcp::Trait::is_call)) take_answer(exchange.call);
  if (under_way_.contains(exchange.call)) return;
  writers_.erase(exchange.call);
  pass_on(exchange.call);
}

// The broker cannot tell which of several calls wrote, so each that may have is told that nothing was
// written.
void CallFiles::note_held_writes() {
  has_held_writes_ = true;
  const bool all_claim = std::ranges::all_of(under_way_ | std::views::values, &UnderWay::claims_to_only_read);
  for (const auto& [number, call] : under_way_) {
    if (all_claim || !call.claims_to_only_read) writers_.insert(number);
  }
}

std::set<uint64_t> CallFiles::take_writers() {
  has_held_writes_ = false;
  return std::exchange(writers_, {});
}

void CallFiles::pass_on(uint64_t call) {
  const auto untold = untold_.extract(call);
  if (!untold) return;
  for (const FileEvent& file : untold.mapped()) {
    if (file.telling != Telling::if_relevant) parts_.reporter.tell_model(file.event);
  }
}

void CallFiles::record(const FileEvent& file, uint64_t call, std::string_view tool) {
  const auto found = under_way_.find(call);
  std::ignore = parts_.reporter.record(
      file.event,
      {.call = call, .tool = tool, .origin = found != under_way_.end() ? &found->second.origin : nullptr});
}

void CallFiles::record(const FileEvent& file) {
  for (const auto& [call, tool] : file.causes) record(file, static_cast<uint64_t>(call), tool);
  if (!file.causes.empty()) return;
  if (file.telling == Telling::if_relevant && (recorded_routines_.size() >= kMostRoutinesRecorded ||
                                               !recorded_routines_.insert(file.event.reason).second))
    return;
  // A change with no cause was made outside any call. A refusal goes with the latest.
  if (under_way_.empty() || file.event.verdict == Verdict::allow) return record(file, 0, "");
  record(file, under_way_.rbegin()->first, under_way_.rbegin()->second.tool);
}

void CallFiles::keep_for(uint64_t call, FileEvent file) {
  // It may be another call's refusal.
  if (under_way_.size() > 1 && file.telling == Telling::always && file.event.verdict == Verdict::refuse)
    file.telling = Telling::if_relevant;
  std::vector<FileEvent>& kept = untold_[call];
  const size_t room = kMostFileEventsOfCall * (file.telling == Telling::if_relevant ? 1 : 2);
  if (kept.size() < room && std::ranges::count(kept, file.event, &FileEvent::event) == 0)
    kept.push_back(std::move(file));
  if (untold_.size() > kMostCallsWithLines) pass_on(untold_.begin()->first);
}

void CallFiles::take(const messages::FileNews& news) {
  if (news.has_held_writes) note_held_writes();
  if (news.has_doubt) parts_.refusals.note_attempts();
  for (const FileEvent& file : news.events) {
    record(file);
    if (file.telling == Telling::never) continue;
    for (const changes::Cause& cause : latest_calls()) keep_for(static_cast<uint64_t>(cause.call), file);
    if (file.telling == Telling::if_relevant || !parts_.reporter.notify_once(file.event)) continue;
    parts_.reporter.log("bulkhead: " + parts_.reporter.words(file.event));
    if (under_way_.empty()) parts_.reporter.tell_model(file.event);
  }
}

CallFiles::Lines CallFiles::take_lines(const Exchange& call, const CallOutcome& outcome) {
  if (untold_.empty() || under_way_.contains(call.call)) return {};
  auto untold = untold_.extract(call.call);
  if (!untold) return {};
  std::vector<FileEvent>& files = untold.mapped();
  // The weightiest first, and then those that the call names.
  std::ranges::sort(files, std::greater(), [&](const FileEvent& file) {
    return std::tuple(file.telling, names_file(call, file.event), std::string_view(file.event.reason));
  });
  Lines taken;
  for (const FileEvent& file : files) {
    const bool may_explain = file.event.rule == RuleId::protect ? outcome.went_wrong() : outcome.failed();
    if (file.telling == Telling::if_relevant && !may_explain && !names_file(call, file.event)) continue;
    taken.telling = std::max(taken.telling, file.telling);
    if (file.telling >= Telling::at_any_cost || taken.lines.size() < kMostFileLines)
      taken.lines.push_back(parts_.reporter.words(file.event));
  }
  return taken;
}

}  // namespace bulkhead::gate
