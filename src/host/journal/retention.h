#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/journal/journal_paths.h"
#include "model/policy/policy.h"

namespace bulkhead::journal {

// How large one segment grows: small enough that retention can trim a launch that is still running.
uint64_t segment_limit(const policy::JournalSettings& settings);

// Lists `launch` in the ledger, with any that were killed before they could list themselves, and removes
// the oldest records until `retention` is met.
Result<> tidy(const Layout& layout, const std::string& launch,
              const std::optional<policy::JournalSettings>& retention, int64_t now);

}  // namespace bulkhead::journal
