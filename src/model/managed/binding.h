#pragma once

#include <cerrno>
#include <string>

#include "model/flow/labels.h"
#include "model/managed/managed_policy.h"
#include "model/managed/server_identity.h"
#include "model/managed/weakening_table.h"

// Applies the managed policy to one entry. Every error names the file.
namespace bulkhead::managed {

// The Error::code of a refusal by impose_on().
inline constexpr int kRefused = EKEYREJECTED;

// "the managed policy (/etc/bulkhead/policy.toml)"
std::string source();

// What holds for the entry. Fails if it may not start at all.
Result<policy::Imposed> impose_on(const policy::Entry& entry, const Findings& findings,
                                  const policy::ManagedPolicy& managed);

// The entry with `imposed`, and less whatever that takes away. It never permits more than `entry`.
policy::Entry narrow(policy::Entry entry, policy::Imposed imposed);

// The flow labels that `own` may owe to hosts that `narrowed` has lost. A server keeps them, or the managed
// policy would let a call pass that the user's would have asked about.
flow::Labels labels_to_keep(const policy::Entry& own, const policy::Entry& narrowed);

// Fails if one of them applies, and is forbidden.
Result<> check_weakenings(const std::vector<Weakening>& weakenings, const std::string& name,
                          const policy::Imposed& imposed);

// Fails unless a command may ask for this release. For a dependency, only [deny] counts.
Result<> check_release(const Release& release, bool is_dependency, const policy::Imposed& imposed);

uint64_t min_release_age_days(const policy::Imposed& imposed);
bool has_other_package_rules(const policy::Imposed& before, const policy::Imposed& now);

// As host grants, what both lists grant.
Strings common_hosts(const Strings& granted, const Strings& allowed);

}  // namespace bulkhead::managed
