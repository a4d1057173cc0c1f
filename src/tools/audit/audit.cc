#include "tools/audit/audit.h"

#include "tools/audit/advisories.h"
#include "tools/audit/audit_checks.h"
#include "tools/audit/inventory.h"
#include "tools/audit/tool_list.h"

namespace bulkhead::audit {

Result<Report> audit_files(const Strings& files, const Caller& caller, const ExtraCheck& also) {
  Inventory inventory = TRY(take_inventory(files, caller));
  Report report{.files = inventory.files, .problems = inventory.problems};
  check_pairs(inventory.servers, caller);
  check_tool_names(inventory.servers);
  for (AuditedServer& audited : inventory.servers) {
    check_tokens(audited);
    if (audited.runs) {
      // The lock lies beside the entry's own policy.
      Caller owner = caller;
      if (!audited.in_policy.file.empty()) owner.policy_file = audited.in_policy.file;
      check_launch(audited, owner);
      check_advisories(audited, owner);
      (audited.server.confined ? check_policy : check_unconfined)(audited, owner);
      if (const Result<> checked = also ? also(audited, owner) : Result<>(); !checked) {
        report.problems.push_back(
            visible(fmt::format("{}: {}", audited.server.name, checked.error().message)));
      }
    }
    report.servers.push_back(std::move(audited.server));
  }
  return report;
}

}  // namespace bulkhead::audit
