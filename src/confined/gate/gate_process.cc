#include "confined/gate/gate_process.h"

#include "confined/flow/waivers.h"
#include "confined/gate/argument_check.h"
#include "confined/gate/error_responder.h"
#include "confined/gate/flow_check.h"
#include "confined/gate/inspection_check.h"
#include "confined/gate/permission_checks.h"
#include "confined/gate/redaction_check.h"
#include "confined/gate/session.h"
#include "confined/journal/confined_writer.h"

namespace bulkhead::gate {
namespace {

// Every check, in the order in which it runs.
Result<Checklists> make_checklists(const Briefing& briefing, MonitorLink& monitor, flow::Tracker& tracker) {
  const policy::Entry& entry = briefing.entry;
  Checklists checks;

  checks.from_client.add(make_method_check(entry, Sender::client));
  checks.from_client.add(make_mode_check(entry));
  checks.from_client.add(make_rate_check(entry));
  checks.from_client.add(
      make_argument_check(entry, [&monitor](std::string_view path, const Strings& folders) {
        return monitor.lies_under(path, folders);
      }));
  checks.from_client.add(make_protected_file_check(briefing.protection));
  checks.from_client.add(make_roots_check(briefing.granted_folders));
  checks.from_client.add(make_flow_check(tracker));

  checks.from_server.add(make_redaction_check(tracker.held()));
  checks.from_server.add(make_method_check(entry, Sender::server));
  checks.from_server.add(make_idle_rule_check(entry));
  checks.from_server.add(make_denied_listing_check(entry));
  checks.from_server.add(TRY(make_inspection_check(tracker)));
  checks.from_server.add(make_client_feature_check(entry));
  checks.from_server.add(make_intake_check(tracker));
  return checks;
}

Result<> serve(const Briefing& briefing, EventLoop& loop, Peer& client, MonitorLink& monitor,
               Reporter& reporter) {
  const auto tracker = TRY(flow::Tracker::create(briefing.participant));
  const Checklists checks = TRY(make_checklists(briefing, monitor, *tracker));
  return Session({loop, briefing.entry, briefing.user, client, monitor, reporter, checks}).run();
}

}  // namespace

Result<> check_entry_for_gate(const policy::Entry& entry) { return flow::check_waivers(entry); }

Result<> run_gate(const Briefing& briefing, Connections connections, journal::Handout journal) {
  const auto loop = TRY(EventLoop::create());
  Peer client(*loop, std::move(connections.client_input), std::move(connections.client_output),
              briefing.entry.limits.message, "the client");
  MonitorLink monitor(*loop, std::move(connections.requests), std::move(connections.news),
                      briefing.private_texts);
  Reporter reporter(*loop, journal::confined_writer(std::move(journal)), monitor);

  const Result<> served = serve(briefing, *loop, client, monitor, reporter);
  if (!served) stand_in(*loop, client, served.error().message);
  flush_to(*loop, client);
  return {};
}

Result<> run_error_responder(Fd client_input, Fd client_output, const std::string& reason) {
  const auto loop = TRY(EventLoop::create());
  Peer client(*loop, std::move(client_input), std::move(client_output), policy::Limits().message,
              "the client");
  stand_in(*loop, client, reason);
  flush_to(*loop, client);
  return {};
}

}  // namespace bulkhead::gate
