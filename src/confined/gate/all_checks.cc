#include "confined/gate/all_checks.h"

#include "confined/gate/argument_check.h"
#include "confined/gate/cut_parameter_check.h"
#include "confined/gate/flow_check.h"
#include "confined/gate/inspection_check.h"
#include "confined/gate/permission_checks.h"
#include "confined/gate/redaction_check.h"

namespace bulkhead::gate {

Checklists make_checklists(const PolicySnapshot& policy, const flow::Membership& membership,
                           flow::Tracker& tracker, LocalBrowsing& browsing, MonitorPort& monitor,
                           const Scheduler& scheduler) {
  Checklists checks{Checklist(policy), Checklist(policy)};

  checks.from_client.add(make_method_check(Sender::client));
  checks.from_client.add(make_mode_check());
  checks.from_client.add(make_rate_check(scheduler));
  checks.from_client.add(make_cut_parameter_check());
  checks.from_client.add(make_argument_check([&monitor](std::string_view path, const Strings& folders) {
    return monitor.lies_under(path, folders);
  }));
  checks.from_client.add(make_protected_file_check());
  checks.from_client.add(make_roots_check());
  checks.from_client.add(make_managed_flow_check(membership));
  checks.from_client.add(make_flow_check(tracker, browsing));

  checks.from_server.add(make_redaction_check(tracker.held()));
  checks.from_server.add(make_method_check(Sender::server));
  checks.from_server.add(make_idle_rule_check());
  checks.from_server.add(make_denied_listing_check());
  checks.from_server.add(make_inspection_check(tracker));
  checks.from_server.add(make_client_feature_check());
  checks.from_server.add(make_provenance_check(tracker));
  return checks;
}

}  // namespace bulkhead::gate
