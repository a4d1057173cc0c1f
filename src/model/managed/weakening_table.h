#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/managed/finding_kinds.h"
#include "model/policy/policy.h"

// Every named weakening. `audit` reports them, and a managed policy can forbid each by its id.
namespace bulkhead::managed {

struct Weakening {
  audit::Rule rule;
  audit::Level level;
  bool applies;
  std::string_view key;
  std::string value;        // As it is shown after the key.
  std::string_view effect;  // Empty for those that `audit` words by itself, or does not report.
};

// Both give every row, whether it applies or not.
std::vector<Weakening> weakenings_of(const policy::Entry& entry, bool has_broad_grant = false);
std::vector<Weakening> weakenings_of(const policy::ServeSettings& serve, bool no_auth);

Strings weakening_names();

bool has_any_host(const policy::Entry& entry);
bool is_broad_token(const policy::Entry& entry, const policy::Secret& secret);
bool admits_foreign_accounts(const policy::Entry& entry, const policy::Secret& secret);

}  // namespace bulkhead::managed
