#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>
#include <vector>

#include "lib/base/fd.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

// All that the spooler, which has the journal's files, and the exporter, which has the network, say to each
// other.
namespace bulkhead::journal {

enum class Signal { logs, traces, metrics };
constexpr auto spellings(Signal /*any*/) {
  return std::to_array<std::string_view>({"logs", "traces", "metrics"});
}

// What never reached a collector.
struct Losses {
  uint64_t records = 0;
  uint64_t spans = 0;
  uint64_t points = 0;  // Of metrics.

  uint64_t& of(Signal signal) {
    return signal == Signal::logs ? records : signal == Signal::traces ? spans : points;
  }
  bool operator==(const Losses&) const = default;
};

struct LaunchLines {
  std::string launch;
  std::string text;  // Whole lines.
};

// Replaces the exporter's batch. It is not answered.
struct LoadBatch {
  std::vector<LaunchLines> launches;
};

// Adds the batch to the metrics. It is not answered.
struct CountBatch {};

// One attempt at sending the batch's logs or spans, or the metrics so far. It is answered with a Delivery.
struct SendSignal {
  Signal signal = Signal::logs;
  Fd headers;  // Their file, opened anew each time. Closed if they come from no file.
  // For the metrics about export itself.
  Losses lost;
  int64_t counted_since = 0;  // Unix milliseconds.
  uint64_t waiting = 0;

  auto wire_fields() { return std::tie(signal, headers, lost, counted_since, waiting); }
};

using ExportOrder = std::variant<LoadBatch, CountBatch, SendSignal>;

enum class Handover {
  done,  // It must not be sent again, though some or all of it may be lost.
  try_later,
  not_admitted,  // It can be sent again with other credentials or settings.
};
constexpr auto spellings(Handover /*any*/) {
  return std::to_array<std::string_view>({"done", "try_later", "not_admitted"});
}

struct Delivery {
  static constexpr size_t kLongestTrouble = 1000;
  static constexpr int64_t kLongestWait = 300;

  Handover handover = Handover::done;
  uint64_t undelivered = 0;  // Records, spans or points.
  int64_t wait_seconds = 0;  // From Retry-After.
  std::string trouble;
  bool had_nothing = false;  // So the collector was not asked.

  bool within_bounds() const {
    return undelivered <= 1'000'000 && wait_seconds >= 0 && wait_seconds <= kLongestWait &&
           trouble.size() <= 2 * kLongestTrouble && visible(trouble) == trouble;
  }
};

}  // namespace bulkhead::journal
