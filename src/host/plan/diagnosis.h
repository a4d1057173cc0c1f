#pragma once

#include <string>
#include <vector>

#include "lib/base/environment.h"
#include "lib/json/json.h"

namespace bulkhead::plan {

// What this machine can enforce. Each tier is judged by starting a real sandbox.
struct Diagnosis {
  struct Check {
    enum class Status { ok, partial, missing };
    std::string id;
    Status status = Status::ok;
    std::string detail;
  };

  std::string kernel;
  int landlock_abi = 0;
  std::string namespaces_problem;  // Empty where the tier works; otherwise the cause and the fix.
  std::string landlock_problem;
  std::string limits;  // "cgroup2" or "rlimit"
  std::vector<Check> checks;
  Strings landlock_tier_loses;
};

Diagnosis diagnose(const Caller& caller);
std::string_view status_name(Diagnosis::Check::Status status);
Json diagnosis_to_json(const Diagnosis& diagnosis);

// The AppArmor profile that lets `executable` use user namespaces.
std::string apparmor_profile(const std::string& executable);

}  // namespace bulkhead::plan
