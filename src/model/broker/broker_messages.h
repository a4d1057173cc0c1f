#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "lib/sandbox/attempt.h"
#include "model/broker/file_report.h"

// All that a monitor and a file broker say to each other.
namespace bulkhead::broker {

// Seal the changes so far, and report all that there is.
struct CatchUp {};

// Let the kernel make a connect or bind that was reported as waiting.
struct Resume {
  uint64_t call = 0;
};

using Request = std::variant<CatchUp, Resume>;

struct Report {
  static constexpr size_t kLargestEncoding = 32 << 20;

  std::vector<sandbox::Attempt> attempts;
  std::optional<uint64_t> waiting;  // The call behind the last attempt, if that waits for a Resume.
  FileReport files;
  bool answers_catch_up = false;

  bool within_bounds() const { return !waiting || !attempts.empty(); }
};

}  // namespace bulkhead::broker
