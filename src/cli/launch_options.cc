#include "cli/launch_options.h"

#include "cli/grant_options.h"
#include "host/policy_file/load.h"
#include "lib/base/paths.h"
#include "tools/clients/project_entries.h"

namespace bulkhead::cli {

std::vector<Option> launch_options() {
  std::vector<Option> options = grant_options();
  options.push_back({"name", "NAME", "Keep the command's pins and private home under this name"});
  options.push_back({"workspace", "DIR", "What ${workspace} stands for; by default the working folder"});
  return options;
}

Result<ChosenEntry> choose_entry(const Arguments& arguments, const Caller& caller) {
  // Even with no entry of its own, a sandbox must hide other entries' secrets.
  ChosenEntry chosen{.policy = TRY(policy::load(caller))};
  // A client with no folder open gives nothing, or leaves its own placeholder as it is.
  if (const std::string given = arguments.value("workspace"); !given.empty() && !given.contains("${")) {
    chosen.workspace = join_path(caller.working_folder, expand_home(given, caller.folders.home));
  }
  const policy::Grants grants = grants_in(arguments);
  if (arguments.operands.empty()) {
    chosen.entry = TRY(policy::ad_hoc_entry(grants, arguments.value("name"), arguments.command, caller));
    return chosen;
  }
  const std::string& name = arguments.operands.front();
  if (!grants.empty() || arguments.has("name")) {
    return fail_usage(
        "{0} takes its grants from the policy: widen them with `bulkhead allow {0}`, or put -- before a "
        "command",
        visible(name));
  }
  if (policy::listed_entry(chosen.policy, name) == nullptr) {
    const std::string advice =
        clients::advice_to_adopt(chosen.workspace.empty() ? caller.working_folder : chosen.workspace, caller);
    if (!advice.empty())
      return fail_usage(
          "your policy has no server named {}. The project proposes some; review them in a terminal: {}",
          visible(name, 100), advice);
  }
  chosen.entry = TRY(policy::find_entry(chosen.policy, name));
  if (chosen.entry.is_agent()) return fail_usage("{0} is an agent; start it with `bulkhead agent {0}`", name);
  return chosen;
}

}  // namespace bulkhead::cli
