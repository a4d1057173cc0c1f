#include "host/monitor/briefing.h"

#include "host/oauth/stored_login.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"

namespace bulkhead::monitor {
namespace {

// The real values never enter the monitor's memory, from which every gate is forked.
Result<> share_credential_digests(const flow::Seat& seat, const secrets::Credentials& credentials) {
  if (!credentials.sealed) return {};
  Process helper = TRY(fork_process({credentials.sealed.get(), seat.membership.file.get()}, [&] {
    const auto values = secrets::reveal(credentials);
    const Result<> held = values ? flow::hold_credentials(seat, *values) : Failure(values.error());
    if (!held) say_line(held.error().message);
    return held ? 0 : 1;
  }));
  if (helper.wait().shell_code() != 0) return fail("cannot register the server's credentials for redaction");
  return {};
}

}  // namespace

Result<gate::Briefing> brief(const Compartment& compartment) {
  const Order& order = compartment.order();
  const plan::Launch launch = launch_of(order);
  gate::Briefing briefing{.entry = order.entry, .user = order.user};
  briefing.private_texts.home = order.caller.folders.home;
  for (const auto& [name, value] : compartment.credentials().delivered)
    briefing.private_texts.secrets.push_back(value);
  briefing.protection = TRY(plan::find_protection(order.entry, order.caller, launch));
  for (const plan::Grant& grant : TRY(plan::resolve_grants(order.entry, order.caller, launch))) {
    if (!is_folder(grant.resolved)) continue;
    briefing.granted_folders.push_back(grant.resolved);
    if (grant.path != grant.resolved) briefing.granted_folders.push_back(grant.path);
  }

  flow::Arrival arrival{.workspace = order.workspace};
  if (!order.user.empty()) arrival.session = "serve:" + to_hex(sha256(order.user));
  if (policy::Entry remote = order.entry; remote.remote() != nullptr) {
    remote.remote()->url = TRY(expand_variables(remote.remote()->url, order));
    arrival.signed_in = path_exists(auth::login_file(order.caller.folders, remote).path);
  }
  briefing.seat = TRY(flow::take_seat(order.entry, order.policy, order.caller, arrival));
  TRY(share_credential_digests(briefing.seat, compartment.credentials()));
  return briefing;
}

}  // namespace bulkhead::monitor
