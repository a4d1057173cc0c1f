#include "confined/front/rate.h"

#include <algorithm>

namespace bulkhead::serve {

int64_t RateLimiter::seconds_to_wait(const std::string& key, Clock::time_point now) const {
  const auto found = full_at_.find(key);
  if (found == full_at_.end()) return 0;
  const auto wait = found->second + cost() - now - std::chrono::minutes(1);
  return std::max<int64_t>(0, std::chrono::ceil<std::chrono::seconds>(wait).count());
}

void RateLimiter::spend(const std::string& key, Clock::time_point now) {
  if (per_minute_ == 0) return;
  if (full_at_.size() >= prune_at_size_) {
    std::erase_if(full_at_, [&](const auto& bucket) { return bucket.second <= now; });
    prune_at_size_ = 2 * full_at_.size() + 1024;
  }
  Clock::time_point& full_at = full_at_[key];
  full_at = std::max(full_at, now) + cost();
}

}  // namespace bulkhead::serve
