#include "host/monitor/briefing.h"

#include "confined/flow/flow_process.h"
#include "host/oauth/stored_login.h"
#include "host/plan/find_protection.h"
#include "host/sessions/join.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::monitor {
namespace {

// The real values never enter the monitor's memory, from which every gate is forked.
Result<> share_credential_digests(const flow::Participant& participant,
                                  const secrets::Credentials& credentials) {
  if (!credentials.sealed) return {};
  secrets::Values values;
  const auto reveal = [&]() -> Result<Strings> {
    values = TRY(secrets::reveal(credentials));
    return Strings();
  };
  const auto hold = [&]() -> Result<std::monostate> {
    TRY(flow::hold_credentials(participant.membership, values));
    return {};
  };
  const auto held = sandbox::run_confined<std::monostate>(
      sandbox::Role::parser, hold,
      {.keep = {credentials.sealed.get(), participant.membership.file.get()}, .prepare = reveal});
  if (!held) return fail("cannot register the server's credentials for redaction: {}", held.error().message);
  return {};
}

}  // namespace

Result<gate::Briefing> brief(const Compartment& compartment) {
  const Invocation& invocation = compartment.invocation();
  const plan::Launch launch = launch_of(invocation);
  gate::Briefing briefing{.entry = invocation.entry, .user = invocation.user};
  briefing.private_texts.home = invocation.caller.folders.home;
  for (const auto& [name, value] : compartment.credentials().delivered)
    briefing.private_texts.secrets.push_back(value);
  briefing.protection = TRY(plan::find_protection(invocation.entry, invocation.caller, launch));
  for (const plan::Grant& grant : TRY(plan::resolve_grants(invocation.entry, invocation.caller, launch))) {
    if (!is_folder(grant.resolved)) continue;
    briefing.granted_folders.push_back(grant.resolved);
    if (grant.path != grant.resolved) briefing.granted_folders.push_back(grant.path);
  }

  flow::Arrival arrival{.workspace = invocation.workspace};
  if (!invocation.user.empty()) arrival.session = "serve:" + to_hex(sha256(invocation.user));
  if (policy::Entry remote = invocation.entry; remote.remote() != nullptr) {
    remote.remote()->url = TRY(expand_variables(remote.remote()->url, invocation));
    arrival.signed_in = path_exists(auth::login_file(invocation.caller.folders, remote).path);
  }
  TRY(gate::check_entry_for_gate(invocation.entry));
  briefing.participant =
      TRY(flow::join_session(invocation.entry, invocation.policy, invocation.caller, arrival));
  TRY(share_credential_digests(briefing.participant, compartment.credentials()));
  return briefing;
}

}  // namespace bulkhead::monitor
