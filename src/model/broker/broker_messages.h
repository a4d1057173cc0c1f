#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "lib/sandbox/attempt.h"
#include "lib/sandbox/broker_support.h"
#include "model/broker/file_report.h"

// All that a monitor and a file broker say to each other.
namespace bulkhead::broker {

// Seal the changes so far, and report all that there is.
struct CatchUp {};

// Let the kernel make a connect or bind that was reported as waiting.
struct Resume {
  uint64_t call = 0;
};

// The answer to Report::asks_to_renew_files.
struct RenewedFiles {
  std::vector<sandbox::PlacedMount> mounts;  // Those that show another file now.
  Fd writable;                               // With any of those, a new sandbox::BrokerHandles::writable.
};

using Request = std::variant<CatchUp, Resume, RenewedFiles>;

struct Report {
  static constexpr size_t kLargestEncoding = 32 << 20;

  std::vector<sandbox::Attempt> attempts;
  std::optional<uint64_t> waiting;  // The call behind the last attempt, if that waits for a Resume.
  FileReport files;
  bool answers_catch_up = false;
  bool asks_to_renew_files = false;  // The broker waits for RenewedFiles.

  bool within_bounds() const { return !waiting || !attempts.empty(); }
};

}  // namespace bulkhead::broker
