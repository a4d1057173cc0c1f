#include "host/monitor/briefing.h"

#include "confined/flow/flow_process.h"
#include "host/monitor/admission.h"
#include "host/oauth/stored_login.h"
#include "host/plan/find_protection.h"
#include "host/secrets/account.h"
#include "host/secrets/sealed.h"
#include "host/sessions/find_flow_policy.h"
#include "host/sessions/session_file.h"
#include "host/trust/lock.h"
#include "lib/base/files.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::monitor {
namespace {

// A document's tokens are read only by a child. One that cannot be read counts as a login, which is the
// stricter answer for the flow rules.
bool has_login(const store::File& file) {
  if (!file.is_shared()) return path_exists(file.path);
  const auto look = [&]() -> Result<std::pair<bool, std::monostate>> {
    return std::pair{!TRY(store::read(file)).empty(), std::monostate()};
  };
  const auto found = secrets::seal<bool, std::monostate>(look);
  return !found || found->open;
}

}  // namespace

Result<PolicySnapshot> take_snapshot(const Invocation& invocation) {
  // Otherwise a user of `serve` would be given the operator's credentials.
  if (invocation.user != invocation.caller.served_user && secrets::has_per_user_credentials(invocation.entry))
    return fail("{} has credentials for each user, and its user is not known", invocation.entry.name);
  const plan::Launch launch = launch_of(invocation);
  PolicySnapshot snapshot{.entry = invocation.entry, .answering = invocation.answering};
  // The users of `serve` run no commands here, and are told no path.
  if (!invocation.entry.ad_hoc && invocation.user.empty())
    snapshot.policy_for_fix = trust::approval_of(invocation.entry.name, invocation.caller).policy_file;
  snapshot.protection = TRY(plan::find_protection(invocation.entry, invocation.caller, launch));
  snapshot.holds_writes = snapshot.protection.brokered && invocation.user.empty() &&
                          invocation.entry.on_refusal == policy::OnRefusal::ask;
  for (const plan::Grant& grant : TRY(plan::resolve_grants(invocation.entry, invocation.caller, launch))) {
    if (!is_folder(grant.resolved)) continue;
    snapshot.granted_folders.push_back(grant.resolved);
    if (grant.path != grant.resolved) snapshot.granted_folders.push_back(grant.path);
  }

  flow::Arrival arrival{.workspace = invocation.workspace};
  if (policy::Entry remote = invocation.entry; remote.remote() != nullptr) {
    remote.remote()->url = TRY(expand_variables(remote.remote()->url, invocation));
    if (secrets::uses_account(remote, invocation.caller))
      snapshot.account_page = secrets::account_page(remote, invocation.caller);
    arrival.signed_in = remote.has_per_user_login() || has_login(auth::login_file(invocation.caller, remote));
  }
  TRY(gate::check_entry_for_gate(invocation.entry));
  snapshot.flow = flow::find_flow_policy(invocation.entry, invocation.policy, invocation.caller, arrival);
  return snapshot;
}

Result<gate::Briefing> brief(const Invocation& invocation) {
  const Caller& caller = invocation.caller;
  gate::Briefing briefing{.user = invocation.user,
                          .home = caller.folders.home,
                          .session = flow::session_id(
                              caller, invocation.user.empty() ? "" : flow::session_name_of(invocation.user))};
  briefing.membership = TRY(flow::open_session(caller, briefing.session, invocation.entry.name));
  return briefing;
}

// The real values never enter the monitor's memory, from which every gate is forked.
Result<> share_credential_digests(const flow::Membership& membership,
                                  const secrets::Credentials& credentials) {
  if (!credentials.sealed) return {};
  secrets::Values values;
  const auto reveal = [&]() -> Result<Strings> {
    values = TRY(secrets::reveal(credentials));
    return Strings();
  };
  const auto hold = [&]() -> Result<std::monostate> {
    TRY(flow::hold_credentials(membership, values));
    return {};
  };
  const auto held = sandbox::run_confined<std::monostate>(
      sandbox::Role::parser, hold,
      {.keep = {credentials.sealed.get(), membership.file.get()}, .prepare = reveal});
  if (!held) return fail("cannot register the server's credentials for redaction: {}", held.error().message);
  return {};
}

}  // namespace bulkhead::monitor
