#pragma once

#include <string>
#include <vector>

#include "host/journal/export_queue.h"
#include "lib/json/json.h"
#include "model/policy/journal_settings.h"

namespace bulkhead::telemetry {

// How export to one collector stands.
struct ExportReport {
  journal::ExportStatus status;
  uint64_t waiting = 0;  // Records.
  bool is_managed = false;
  bool is_named = true;  // By the policy.

  std::string text() const;
  Json json() const;
};

// For the policy's collectors, and any other for which records wait.
std::vector<ExportReport> report_exports(const Folders& folders, const policy::JournalSettings& settings);

// Sends what waits for the policy's collectors, and returns when that is done or cannot be.
Result<> send_now(const Caller& caller, const policy::JournalSettings& settings);

}  // namespace bulkhead::telemetry
