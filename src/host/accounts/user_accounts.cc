#include "host/accounts/user_accounts.h"

#include <utility>

#include "host/monitor/admission.h"
#include "host/oauth/login.h"
#include "host/secrets/account.h"
#include "host/secrets/entry_network.h"
#include "model/oauth/conceal.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::accounts {
namespace {

bool is_usable(const auth::Login& login) {
  if (!login.refresh_token.empty()) return true;
  const bool was_refused = login.wanted && login.wanted->error == "invalid_token";
  const bool has_expired = login.expires_at != 0 && login.expires_at <= unix_milliseconds();
  return !login.access_token.empty() && !was_refused && !has_expired;
}

}  // namespace

Result<Caller> as_user(Caller caller, const policy::Policy& policy, std::string_view subject) {
  const std::string issuer = policy.serve ? policy.serve->auth.issuer : "";
  if (subject.empty() || !is_utf8(subject)) return fail_usage("--user needs the user's name at the issuer");
  if (issuer.empty() && subject != "local")
    return fail_usage("the policy has no [auth] issuer, so serve has one user: write --user local");
  caller.served_user = issuer.empty() ? "local" : fmt::format("{} {}", issuer, subject);
  if (policy.serve) caller.served_at = policy.serve->url;
  return caller;
}

Result<AccountView> view_of(const policy::Entry& entry, const Caller& caller) {
  const secrets::Account account(caller);
  AccountView view{.server = entry.name};
  view.secrets = TRY(account.list(entry));
  if (entry.has_per_user_login()) {
    const JsonObject stored = TRY(store::read(account.login_file(entry)));
    view.login = is_usable(auth::login_from_json(stored)) ? Supplied::set : Supplied::missing;
  }
  return view;
}

Result<> with_oauth(const policy::Entry& entry, const Caller& caller, const auth::Spawner& spawner,
                    const std::function<Result<>(const auth::OAuthHttp&)>& use) {
  const secrets::Credentials credentials = TRY(secrets::resolve(entry, caller));
  const secrets::Values values = TRY(secrets::reveal(credentials));
  const auth::RemoteServer server = TRY(auth::make_remote_server(entry, values));
  net::Settings network = TRY(secrets::network_settings(entry, caller, values));
  Result<> outcome = use(auth::OAuthHttp(server, spawner, std::move(network)));
  if (outcome) return {};
  // The url may hold a secret, and so may the addresses that discovery derives from it.
  auth::conceal(outcome.error().message, secrets::in_concealing_order(entry, values));
  return outcome;
}

Result<policy::Entry> admitted_remote(const policy::Policy& policy, policy::Entry entry,
                                      const Caller& caller) {
  const monitor::Invocation invocation{
      .policy = policy, .entry = entry, .caller = caller, .user = caller.served_user};
  TRY(monitor::admit(invocation));
  for (auto& [name, value] : entry.remote()->headers)
    value = TRY(monitor::expand_variables(value, invocation));
  entry.remote()->url = TRY(monitor::expand_variables(entry.remote()->url, invocation));
  return entry;
}

Result<> disconnect(const policy::Policy& policy, const policy::Entry& entry, const Caller& caller,
                    const auth::Spawner& spawner) {
  const secrets::Account account(caller);
  const auto revoke = [&]() -> Result<> {
    const JsonObject stored = TRY(store::read(account.login_file(entry)));
    if (auth::login_from_json(stored).access_token.empty()) return {};
    const policy::Entry admitted = TRY(admitted_remote(policy, entry, caller));
    return with_oauth(admitted, caller, spawner, [&](const auth::OAuthHttp& http) -> Result<> {
      TRY(auth::log_out(http, account.login_file(entry)));
      return {};
    });
  };
  if (const Result<> revoked = entry.has_per_user_login() ? revoke() : Result<>(); !revoked)
    say("the tokens for {} stay valid until they expire: {}", entry.name, revoked.error().message);
  return account.forget(entry.name);
}

}  // namespace bulkhead::accounts
