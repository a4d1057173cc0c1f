#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/clients/record.h"
#include "tools/wrap/proposal.h"

// What `wrap` last took from each entry of a client's file. When the file differs from the policy or the
// secret store, this tells which of them the user has changed. It is kept in wrap/files.json, as digests.
namespace bulkhead::wrap {

struct Origin {
  std::string path;
  Strings location;
  std::string entry;
  std::string policy_file;
  Strings taken;        // See parts_of.
  bool worked = false;  // False while the policy's entry is left over from a `wrap` that failed.

  bool took_value(std::string_view name, std::string_view value) const;
  bool took_launch(const Proposal& proposal) const;
  bool took_all(const Proposal& proposal) const;
};

// A digest of the launch, and one of each variable, token and grant.
Strings parts_of(const Proposal& proposal);

Result<std::vector<Origin>> read_origins(const Folders& folders);
Result<> save_origins(const Folders& folders, const std::vector<Origin>& origins);

// By its place, or, if it is wrapped, by the policy entry that it runs.
std::optional<Origin> find_origin(const std::vector<Origin>& origins, const clients::ConfigFile& file,
                                  const Strings& location, const std::string& wrapped_as = {});

// Gives `entry` what is new in the client's file. All else stays as the user has it in the policy.
void take_changes(const Origin& origin, const Proposal& proposal, policy::Entry& entry);

// For `unwrap`: writes into the restored entries the values that have been changed in the policy or the
// store. Returns the origins to save along with the plan.
Result<std::vector<Origin>> return_changes(clients::Unwrapping& plan, const Caller& caller);

}  // namespace bulkhead::wrap
