#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "lib/base/event_loop.h"

namespace bulkhead::serve {

// A token bucket for each key, holding a minute's worth.
class RateLimiter {
 public:
  explicit RateLimiter(uint64_t per_minute) : per_minute_(per_minute) {}  // Zero is no limit.

  // Zero if there is room for one more.
  int64_t seconds_to_wait(const std::string& key, Clock::time_point now) const;
  void spend(const std::string& key, Clock::time_point now);

 private:
  Clock::duration cost() const {
    return Clock::duration(std::chrono::minutes(1)) / static_cast<int64_t>(per_minute_);
  }

  uint64_t per_minute_;
  std::unordered_map<std::string, Clock::time_point> full_at_;
  size_t prune_at_size_ = 1024;
};

}  // namespace bulkhead::serve
