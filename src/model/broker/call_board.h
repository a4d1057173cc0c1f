#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "lib/changes/change_summary.h"

namespace bulkhead::broker {

// Memory that a launch's gate shares with the file brokers of its sandboxes. It ties changes to calls, and
// costs a call that touches no file no message. No access is decided by it.
class CallBoard {
 public:
  static constexpr size_t kMostCalls = 8;
  static constexpr size_t kLongestTool = 64;

  // For the gate, before it forwards a call and after one has ended.
  void post_calls(const std::vector<changes::Cause>& calls);
  // For the gate, before it forwards an answer. If true, it has the monitor catch up with the brokers.
  bool take_news() { return has_news_.load() && has_news_.exchange(false); }

  uint64_t revision() const { return revision_.load(); }  // Changes whenever the calls do.
  std::vector<changes::Cause> calls() const;
  // For a broker, before it lets the system call return.
  void post_news() { has_news_.store(true); }

 private:
  struct Slot {
    std::atomic<int64_t> call;  // Zero when empty.
    std::array<std::atomic<char>, kLongestTool> tool;
  };

  std::atomic<uint64_t> revision_;
  std::atomic<bool> has_news_;
  std::array<Slot, kMostCalls> slots_;
};

}  // namespace bulkhead::broker
