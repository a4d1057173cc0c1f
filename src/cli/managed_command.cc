#include <algorithm>

#include "cli/command.h"
#include "cli/terminal.h"
#include "host/monitor/managed_entry.h"
#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "model/managed/managed_policy.h"
#include "model/managed/managed_summary.h"

namespace bulkhead::cli {
namespace {

// The user's policy, under the installed managed policy or under `file`.
Result<policy::Policy> managed_trial_policy(const std::string& file, const Caller& caller) {
  policy::Policy policy = TRY(policy::load(caller));
  if (file.empty())
    return policy.managed->trouble ? Failure(*policy.managed->trouble) : Result<policy::Policy>(policy);
  const auto bytes = read_file(file);
  if (!bytes) return fail_as(Fault::usage, bytes.error());
  policy.managed = std::make_shared<policy::ManagedPolicy>(TRY(policy::parse_managed(*bytes, file)));
  return policy;
}

Result<int> managed_run(const Arguments& arguments, const Caller& caller) {
  const std::string given = join(arguments.operands, "");
  const policy::Policy policy = TRY(managed_trial_policy(given, caller));
  const std::string file = given.empty() ? std::string(policy::kManagedPolicyFile) : given;
  const std::string& collector = policy.managed->journal.own_export.endpoint;
  std::vector<Strings> rows;
  JsonArray entries;
  for (const policy::Entry& entry :
       policy.managed->exists ? policy::all_entries(policy) : std::vector<policy::Entry>()) {
    const auto imposed = monitor::find_imposed({policy, entry, caller});
    const Strings rules = imposed ? managed::summarize(*imposed) : Strings();
    const std::string refusal = imposed ? "" : visible(imposed.error().message);
    entries.push_back(JsonObject{{"name", entry.name},
                                 {"starts", imposed.has_value()},
                                 {"refusal", refusal},
                                 {"rules", to_json_array(rules)}});
    rows.push_back({"  " + entry.name, !imposed        ? "does not start: " + refusal
                                       : rules.empty() ? "no rule applies"
                                                       : join(rules, "; ")});
  }
  if (arguments.has("json")) {
    fmt::print("{}", to_pretty_json(JsonObject{{"version", 1},
                                               {"file", visible(file)},
                                               {"exists", policy.managed->exists},
                                               {"collector", collector},
                                               {"entries", std::move(entries)}}));
    return 0;
  }
  fmt::print("{} {}.\n", visible(file),
             !policy.managed->exists ? "does not exist, so nothing is managed"
             : given.empty()         ? "is in force"
                                     : "is valid");
  if (!collector.empty()) fmt::print("The journal is sent to {}.\n", visible(collector));
  if (!rows.empty())
    fmt::print("\nFor the entries of {}:\n{}",
               visible(abbreviate_home(caller.policy_file, caller.folders.home)), format_table(rows));
  return 0;
}

}  // namespace

Command managed_command() {
  return {.name = "managed",
          .summary = "Check an administrator's policy, and show what it means for each entry",
          .operands = "[FILE]",
          .most_operands = 1,
          .options = {kJsonOption},
          .examples = {"bulkhead managed", "bulkhead managed draft.toml --policy typical-user.toml"},
          .run = managed_run};
}

}  // namespace bulkhead::cli
