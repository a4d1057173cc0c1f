#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "host/trust/lock.h"

namespace bulkhead::trust {

// How long replicas with an earlier policy, lock or image may run beside newer ones.
inline constexpr std::chrono::milliseconds kRolloutTime = std::chrono::hours(1);

// One entry's pins in the shared state. Times are Unix milliseconds.
class SharedPins {
 public:
  SharedPins(const JsonObject& document, int64_t now);
  JsonObject to_document() const;

  // During a rollout, the launch that was replaced follows the present one.
  Pins pins() const;
  void replace(Pins pins);

  // Takes from the lock beside the policy whatever differs from the lock that was taken before. So what has
  // been approved since stays, unless the lock now says otherwise. Returns whether the lock was news.
  bool take_lock(const Pins& lock);

 private:
  int64_t now_;
  Pins pins_;
  std::optional<PinnedLaunch> outgoing_;
  int64_t outgoing_until_ = 0;
  JsonObject lock_digests_;                       // Of each part of the lock that was taken last.
  std::map<std::string, int64_t> earlier_locks_;  // Digest -> until when it is no news.
};

}  // namespace bulkhead::trust
