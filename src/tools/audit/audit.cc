#include "tools/audit/audit.h"

#include "tools/audit/advisories.h"
#include "tools/audit/inventory.h"
#include "tools/audit/judges.h"
#include "tools/audit/tool_list.h"

namespace bulkhead::audit {

Result<Report> audit_files(const Strings& files, const Caller& caller, const Examination& also) {
  Inventory inventory = TRY(take_inventory(files, caller));
  Report report{.files = inventory.files, .problems = inventory.problems};
  judge_pairs(inventory.subjects, caller);
  judge_tool_names(inventory.subjects);
  for (Subject& subject : inventory.subjects) {
    judge_tokens(subject);
    if (subject.runs()) {
      // The lock lies beside the entry's own policy.
      Caller owner = caller;
      if (!subject.in_policy.file.empty()) owner.policy_file = subject.in_policy.file;
      judge_launch(subject, owner);
      judge_advisories(subject, owner);
      (subject.server.confined ? judge_policy : judge_unconfined)(subject, owner);
      if (const Result<> examined = also ? also(subject, owner) : Result<>(); !examined) {
        report.problems.push_back(
            visible(fmt::format("{}: {}", subject.server.name, examined.error().message)));
      }
    }
    report.servers.push_back(std::move(subject.server));
  }
  return report;
}

}  // namespace bulkhead::audit
