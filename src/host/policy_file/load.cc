#include "host/policy_file/load.h"

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::policy {
namespace {

constexpr size_t kLargestPolicy = size_t{16} << 20;

}  // namespace

Result<Policy> load(const std::string& path) {
  const auto bytes = read_file(path, kLargestPolicy);
  if (!bytes) return fail_as(Fault::usage, bytes.error());
  return parse(*bytes, path);
}

Result<Policy> load(const Caller& caller) {
  auto policy = load(caller.policy_file);
  const bool is_default = caller.policy_file == join_path(caller.folders.config, "policy.toml");
  // A dangling symlink is a policy that went missing, not one that was never written.
  if (!policy && policy.error().code == ENOENT && is_default && !read_link(caller.policy_file))
    return parse("");
  return policy;
}

}  // namespace bulkhead::policy
