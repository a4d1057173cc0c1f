#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/json/json.h"
#include "model/policy/policy.h"

// The administrator's policy as plain data. It has no key that grants anything.
namespace bulkhead::policy {

// Fixed, so that no variable or flag can move it.
inline constexpr std::string_view kManagedPolicyFile = "/etc/bulkhead/policy.toml";

// [[require]]. The two lists, like those below, hold selectors: see selectors.h.
struct Requirement {
  Strings servers;
  Strings except;
  ImposedRules rules;
};

// [allow]. An unset list allows all.
struct Allowed {
  std::optional<Strings> servers;
  std::optional<Strings> agents;
  std::optional<Strings> packages;
  std::optional<Strings> hosts;
  std::optional<Strings> registries;
};

// [deny]
struct Denied {
  Strings servers;
  Strings packages;
};

// [[flows]]
struct ManagedFlow {
  std::string from;
  std::string to;
  Mode mode = Mode::ask;
};

struct ManagedPolicy {
  bool exists = false;
  std::optional<Error> trouble;  // Why the file cannot be used. Nothing may start then.

  Allowed allow;
  Denied deny;
  std::vector<Requirement> requirements;
  std::vector<ManagedFlow> flows;
  JournalSettings journal;
};

// `bytes` as an editor saved them. An error is a Fault::usage that names `origin`, the line and the fix.
Result<ManagedPolicy> parse_managed(std::string_view bytes, std::string_view origin = kManagedPolicyFile);

JsonObject managed_json_schema();

}  // namespace bulkhead::policy
