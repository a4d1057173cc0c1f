#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/spelling.h"
#include "lib/base/text.h"

namespace bulkhead::policy {

// What a call's record holds of its arguments: their names, types and sizes, or their values too.
enum class RecordedArguments { shapes, redacted };
constexpr auto spellings(RecordedArguments /*any*/) {
  return std::to_array<std::string_view>({"shapes", "redacted"});
}

// A function, because g++ 12 crashes when Boost.PFR counts the members of a struct with a braced default.
inline Strings every_signal() { return {"logs", "traces", "metrics"}; }

// [journal.export]: an OpenTelemetry collector.
struct ExportSettings {
  std::string endpoint;  // Empty is no export. "/v1/logs" and the like are added to it.
  Strings signals = every_signal();
  std::string headers_from;  // "file:PATH" or "env:NAME".
  std::string ca_file;
  std::string proxy;
  std::map<std::string, std::string> resource;
  uint64_t max_backlog = uint64_t{256} << 20;
  bool operator==(const ExportSettings&) const = default;
};

// [journal]
struct JournalSettings {
  uint64_t keep_days = 30;
  uint64_t max_size = uint64_t{1} << 30;
  std::optional<RecordedArguments> arguments;
  ExportSettings own_export;
  ExportSettings managed_export;  // Set only by impose().

  // The administrator's first. One endpoint is named once.
  std::vector<ExportSettings> destinations() const;
  // What holds the destinations' headers, and so must reach no sandbox. The paths are as written.
  Strings header_files() const;
  Strings header_variables() const;

  bool operator==(const JournalSettings&) const = default;
};

// Applies the administrator's [journal] to the user's. The administrator's destination is added, their choice
// of `arguments` replaces the user's, and their retention is the least that the user can have.
void impose(const JournalSettings& managed, JournalSettings& own);

}  // namespace bulkhead::policy
