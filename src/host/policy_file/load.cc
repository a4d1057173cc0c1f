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

// No lock pins [journal.export], and a project's policy changes with each pull. It could send any file or
// variable as headers, or put its own proxy before the collector of all the user's launches.
Result<> check_collector(const Caller& caller, const ExportSettings& named) {
  if (named.endpoint.empty()) return {};
  const std::string& file = caller.policy_file;
  const std::string usual = join_path(caller.folders.config, "policy.toml");
  const std::string folder = TRY(real_path(parent_path(file)));
  const std::string config = real_path(caller.folders.config).value_or(caller.folders.config);
  if (is_within(folder, config) || is_within(folder, "/etc")) return {};
  if (const auto own = load(usual); own && own->journal.own_export == named) return {};
  return fail_usage(
      "{} has a [journal.export] that your own policy lacks. If you want records sent to {}, copy that table "
      "to {}, or keep this policy in that folder or under /etc",
      visible(file), visible(named.endpoint), usual);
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
  if (policy) TRY(check_collector(caller, policy->journal.own_export));
  return policy;
}

}  // namespace bulkhead::policy
