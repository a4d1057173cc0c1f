#include "host/monitor/install_questions.h"

#include <algorithm>

#include "host/monitor/managed_entry.h"
#include "host/packages/staging_area.h"
#include "host/trust/admit.h"
#include "model/policy/policy_edit.h"

namespace bulkhead::monitor {

Result<> install_asking(const Invocation& invocation, const AskToInstall& ask,
                        const std::function<Result<>(const Invocation&)>& attempt) {
  constexpr int kMostQuestions = 5;  // Each redirect to another host takes one.
  policy::Entry entry = invocation.entry;
  Strings wanted;
  const Invocation watched{.policy = invocation.policy,
                           .entry = entry,
                           .caller = invocation.caller,
                           .workspace = invocation.workspace,
                           .after_install_step = [&](const Strings& refused) { wanted = refused; }};
  for (int asked = 0;; ++asked) {
    wanted.clear();
    Result<> outcome = attempt(watched);
    if (!wanted.empty()) wanted = packages::hosts_to_offer(wanted, TRY(bound_entry(watched)));
    if (wanted.empty() || !ask || asked == kMostQuestions) return outcome;
    const std::string question = fmt::format(
        "The install of {} {} {}. Let it download from there? The server itself gets no new host.",
        entry.name, outcome ? "went on without" : "needs", join(wanted, ", "));
    if (!TRY(ask({question, !outcome}))) return outcome;
    const auto allow = [&](policy::Entry& changed) {
      policy::add_grants(changed, {.install_hosts = wanted});
    };
    TRY(trust::amend(invocation.caller, entry.name, allow));
    allow(entry);
    say("added {} to the install_hosts of {}", join(wanted, ", "), entry.name);
  }
}

}  // namespace bulkhead::monitor
