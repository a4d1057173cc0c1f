#include "host/policy_file/load.h"

#include "host/policy_file/managed_file.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kLargestPolicy = size_t{16} << 20;

Policy under_management(Policy policy) {
  policy.managed = load_managed();
  if (policy.managed->exists && !policy.managed->trouble) impose(policy.managed->journal, policy.journal);
  return policy;
}

}  // namespace

Policy only_managed() { return under_management(parse("").value_or(Policy())); }

Result<Policy> load(const std::string& path) {
  const auto bytes = read_file(path, kLargestPolicy);
  if (!bytes) return fail_as(Fault::usage, bytes.error());
  return under_management(TRY(parse(*bytes, path)));
}

Result<Policy> load(const Caller& caller) {
  auto policy = load(caller.policy_file);
  const bool is_default = caller.policy_file == join_path(caller.folders.config, "policy.toml");
  // A dangling symlink is a policy that went missing, not one that was never written.
  if (!policy && policy.error().code == ENOENT && is_default && !read_link(caller.policy_file))
    return only_managed();
  return policy;
}

}  // namespace bulkhead::policy
