#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "confined/telemetry/exported_record.h"
#include "model/journal/export_messages.h"

namespace bulkhead::telemetry {

// In seconds, as the conventions for MCP advise.
inline constexpr auto kDurationBounds =
    std::to_array<double>({0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300});

// What the records add up to since the exporter started.
class ExportedMetrics {
 public:
  void count(const ExportedRecord& record);
  Items items(const journal::SendSignal& order) const;

 private:
  struct Series {
    Proto attributes;
    int64_t began = 0;
    uint64_t count = 0;
    double sum = 0;
    std::array<uint64_t, kDurationBounds.size() + 1> buckets{};
  };
  using Instrument = std::map<std::string, Series>;

  static Series& series_for(Instrument& instrument, const Attributes& attributes, uint32_t field);
  static void observe(Instrument& histogram, const Attributes& attributes, int64_t microseconds);

  Instrument records_;
  Instrument operations_;
  Instrument sessions_;
};

}  // namespace bulkhead::telemetry
