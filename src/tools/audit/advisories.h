#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "tools/audit/audited_server.h"

namespace bulkhead::audit {

struct Release {
  std::string ecosystem;  // "npm" or "pypi"
  std::string name;
  std::string version;  // Empty unless it is exact.
};

// What an npx or uvx command asks for.
std::optional<Release> requested_release(const Strings& command);

struct Advisory {
  std::string id;
  Level level = Level::high;
  Pattern pattern = Pattern::filesystem;
  std::string summary;
  std::string fixed_in;  // Empty if there is no fix.
};

// With no version, only those that affect every version.
std::vector<Advisory> advisories_for(const Release& release);
std::string advisories_date();

// Takes the version from the lock, the command, or the installed package's manifest.
void check_advisories(AuditedServer& audited, const Caller& caller);

}  // namespace bulkhead::audit
