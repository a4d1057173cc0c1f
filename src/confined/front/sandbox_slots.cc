#include "confined/front/sandbox_slots.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <optional>

namespace bulkhead::serve {
namespace {

using namespace std::chrono_literals;

constexpr auto kDispatchInterval = 50ms;
constexpr auto kTimeForNextCall = 250ms;  // A client that has just been answered often asks again at once.
constexpr auto kLongUnused = 60s;
constexpr auto kWaitBeforeAnyIdle = 2s;
constexpr auto kWaitBeforeOwnAwaited = 5s;

constexpr auto kLongestExit = 30s;

constexpr auto kFirstStartPause = 250ms;
constexpr auto kLongestStartPause = 30s;
constexpr auto kLongestWaitForPause = 2s;  // With a longer pause ahead, a request is refused at once.
constexpr auto kMemoryOfFailure = 10min;
constexpr int kMostUnaskedFailures = 3;

Clock::duration pause_after(int failures) {
  if (failures < 2) return {};
  return std::min<Clock::duration>(kFirstStartPause * (1 << std::min(failures - 2, 16)), kLongestStartPause);
}

}  // namespace

size_t SandboxSlots::count_of(const std::string& user) const {
  const auto found = running_by_user_.find(user);
  return found == running_by_user_.end() ? 0 : found->second;
}

bool SandboxSlots::is_full_for(const std::string& user) const {
  return running_.size() >= limits_.sandboxes || has_own_share(user);
}

bool SandboxSlots::is_free_for(const Holder& holder) const {
  const auto failed = failures_.find({holder.user(), holder.server()});
  return !is_room_wanted_ && !is_full_for(holder.user()) &&
         (failed == failures_.end() || failed->second.count < kMostUnaskedFailures);
}

void SandboxSlots::ask(Holder& holder) {
  const auto now = Clock::now();
  waiting_.push_back({&holder, now, now});
  is_room_wanted_ |= !has_own_share(holder.user());
  if (!is_dispatching_ && !next_dispatch_.pending()) dispatch();
}

void SandboxSlots::leave(Holder& holder) {
  if (running_.erase(&holder) > 0) {
    if (--running_by_user_[holder.user()] == 0) running_by_user_.erase(holder.user());
    return;
  }
  const auto waiter = std::ranges::find(waiting_, &holder, &Waiter::holder);
  if (waiter != waiting_.end()) waiter->holder = nullptr;
}

void SandboxSlots::await_exit(Fd from_gate) {
  if (!from_gate) return;
  const auto stopping = stopping_.insert(stopping_.end(), Stopping{std::move(from_gate)});
  stopping->deadline = Timer(loop_, kLongestExit, [this, stopping] { stopping_.erase(stopping); });
  stopping->watch = Watch(loop_, stopping->from_gate.get(), Watch::kRead, [this, stopping](uint32_t) {
    std::array<char, 4096> unwanted{};
    const ssize_t count = ::read(stopping->from_gate.get(), unwanted.data(), unwanted.size());
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) stopping_.erase(stopping);
  });
}

void SandboxSlots::note_failure(const Holder& holder, std::string reason) {
  const auto now = Clock::now();
  std::erase_if(failures_, [&](const auto& one) { return now - one.second.next_start > kMemoryOfFailure; });
  Failures& failures = failures_[{holder.user(), holder.server()}];
  failures.next_start = now + pause_after(++failures.count);
  failures.reason = std::move(reason);
}

void SandboxSlots::note_success(const Holder& holder) { failures_.erase({holder.user(), holder.server()}); }

// Otherwise a user with a thousand sessions could put them all before another's only one.
void SandboxSlots::order_waiters() {
  for (Waiter& waiter : waiting_)
    waiter.user_has = waiter.holder != nullptr ? count_of(waiter.holder->user()) : 0;
  waiting_.sort([](const Waiter& left, const Waiter& right) {
    return std::pair(left.user_has, left.since) < std::pair(right.user_has, right.since);
  });
}

void SandboxSlots::dispatch() {
  is_dispatching_ = true;
  is_room_wanted_ = false;
  order_waiters();
  const auto now = Clock::now();
  auto earliest_granted = Clock::time_point::max();
  std::optional<std::vector<Candidate>> candidates;
  for (const Waiter& waiter : waiting_) {
    if (waiter.holder == nullptr) continue;
    Holder& holder = *waiter.holder;
    if (const auto failed = failures_.find({holder.user(), holder.server()}); failed != failures_.end()) {
      const auto pause = failed->second.next_start - now;
      if (pause > kLongestWaitForPause) {
        refuse(holder,
               {200, mcp::error_code::kInternal,
                fmt::format("{}\n[bulkhead] It has failed {} times in a row. Try again in {} seconds.",
                            failed->second.reason, failed->second.count,
                            std::chrono::ceil<std::chrono::seconds>(pause).count())});
      }
      if (pause > 0s) continue;
    }
    // The supervisor starts no gate while more than `sandboxes` others are still stopping.
    if (is_full_for(holder.user()) && stopping_.size() < (limits_.sandboxes / 2) + 2) {
      if (!candidates) candidates = find_candidates(now);
      if (Holder* victim = choose_victim(waiter, *candidates, now)) victim->on_evicted();
    }
    if (waiter.holder == nullptr) continue;
    // While those who came earlier get their turns, so will this one, unless the user's own sandboxes are
    // what is in the way.
    const bool is_in_own_way = has_own_share(holder.user());
    const auto stuck_since = is_in_own_way ? waiter.since : waiter.moved_up;
    if (!is_full_for(holder.user())) {
      earliest_granted = std::min(earliest_granted, waiter.since);
      grant(holder, now);
    } else if (now - stuck_since >= std::chrono::seconds(limits_.request_seconds)) {
      refuse(holder, no_room(holder.user()));
    } else if (!is_in_own_way) {
      is_room_wanted_ = true;
    }
  }
  std::erase_if(waiting_, [](const Waiter& waiter) { return waiter.holder == nullptr; });
  for (Waiter& waiter : waiting_) {
    if (waiter.since >= earliest_granted) waiter.moved_up = now;
  }
  is_room_wanted_ &= !waiting_.empty();
  is_dispatching_ = false;
  if (!waiting_.empty()) next_dispatch_ = Timer(loop_, kDispatchInterval, [this] { dispatch(); });
}

std::vector<SandboxSlots::Candidate> SandboxSlots::find_candidates(Clock::time_point now) const {
  std::vector<Candidate> candidates;
  for (Holder* holder : running_) {
    if (now - holder->last_used() < kTimeForNextCall) continue;
    if (const SandboxUse use = holder->use(); use != SandboxUse::busy) candidates.push_back({holder, use});
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& one) { return std::pair(one.use, one.holder->last_used()); });
  return candidates;
}

// A server loses what it keeps in memory, so one user's demand falls first on their own sandboxes, on those
// of users who have more, and on those long unused. It never falls on work that another user will come back
// for.
SandboxSlots::Holder* SandboxSlots::choose_victim(const Waiter& waiter,
                                                  const std::vector<Candidate>& candidates,
                                                  Clock::time_point now) const {
  const std::string& user = waiter.holder->user();
  const size_t own = count_of(user);
  const auto waited = now - waiter.since;
  const auto may_stop = [&](const Candidate& one) {
    if (!running_.contains(one.holder) || one.holder->last_used() >= now) return false;
    if (one.holder->user() == user) return one.use != SandboxUse::awaited || waited >= kWaitBeforeOwnAwaited;
    if (one.use == SandboxUse::awaited || own >= limits_.sandboxes_per_user) return false;
    return count_of(one.holder->user()) > own || now - one.holder->last_used() >= kLongUnused ||
           waited >= kWaitBeforeAnyIdle;
  };
  const auto found = std::ranges::find_if(candidates, may_stop);
  return found == candidates.end() ? nullptr : found->holder;
}

void SandboxSlots::grant(Holder& holder, Clock::time_point now) {
  leave(holder);
  running_.insert(&holder);
  ++running_by_user_[holder.user()];
  // However many sessions wait for a failing server, one tries it at a time.
  if (const auto failed = failures_.find({holder.user(), holder.server()}); failed != failures_.end())
    failed->second.next_start = now + pause_after(failed->second.count);
  holder.on_granted();
}

void SandboxSlots::refuse(Holder& holder, const Refusal& why) {
  leave(holder);
  holder.on_refused(why);
}

Refusal SandboxSlots::no_room(const std::string& user) const {
  if (has_own_share(user))
    return {429, mcp::error_code::kRefused, "all your sandboxes are in use",
            "serve.limits.sandboxes_per_user"};
  return {503, mcp::error_code::kRefused, "too many servers are running", "serve.limits.sandboxes"};
}

}  // namespace bulkhead::serve
