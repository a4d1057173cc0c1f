#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "confined/replica/replica_counts.h"
#include "lib/base/event_loop.h"

namespace bulkhead::serve {

// The counters behind /metrics. No label comes from a client or names a user.
struct Metrics {
  static constexpr auto kBucketSeconds = std::to_array({0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0});

  struct OfServer {
    uint64_t sandboxes = 0;
    uint64_t launches = 0;
    uint64_t answers = 0;
    double answer_seconds = 0;
    std::array<uint64_t, kBucketSeconds.size()> answers_within{};

    void count_answer(Clock::duration took);
  };

  std::map<int, uint64_t> responses;         // By HTTP status.
  std::map<std::string, uint64_t> refusals;  // By rule.
  std::map<std::string, OfServer> servers;

  // Prometheus's text format.
  std::string render(size_t connections, const ReplicaCounts& replica) const;
};

}  // namespace bulkhead::serve
