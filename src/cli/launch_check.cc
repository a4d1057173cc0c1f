#include "cli/launch_check.h"

#include "host/monitor/admission.h"
#include "host/trust/admit.h"
#include "host/trust/lock.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::cli {

Result<Strings> check_launches(const policy::Policy& policy, const Caller& caller, const std::string& name,
                               const std::string& workspace) {
  Strings troubles;
  const trust::LockContents lock(caller);
  for (const auto& entry : policy::all_entries(policy)) {
    if (!name.empty() && entry.name != name) continue;
    const trust::Pins pins = TRY(lock.pins_of({entry.name}));
    if (pins.launches.empty() && entry.pin != policy::Pinning::strict) continue;
    if (trust::has_shared_pins({entry.name}, caller)) {
      TRY(trust::look_at_launch(entry, caller, {}, pins));
    } else if (auto facts = monitor::find_facts({policy, entry, caller, workspace})) {
      facts->is_guess = name.empty();
      TRY(trust::look_at_launch(entry, caller, *facts, pins));
    } else {
      troubles.push_back(fmt::format("cannot check {} from here: {}", entry.name, facts.error().message));
    }
  }
  return troubles;
}

}  // namespace bulkhead::cli
