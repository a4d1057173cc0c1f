#include <cstdio>
#include <tuple>

#include "cli/command.h"
#include "host/accounts/user_accounts.h"
#include "host/oauth/login.h"
#include "host/policy_file/load.h"
#include "host/trust/notices.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::cli {
namespace {

Result<policy::Entry> login_entry(const policy::Policy& policy, const std::string& name,
                                  const Caller& caller) {
  policy::Entry entry = TRY(policy::find_entry(policy, name));
  if (entry.remote() == nullptr) {
    return fail_usage(
        "{} runs on this machine, and only a server with a url has a login. For its credentials, see: "
        "bulkhead secret --help",
        entry.name);
  }
  if (!caller.served_user.empty() && !entry.has_per_user_login())
    return fail_usage(R"({} has no login for each user; set login = "user" in its entry)", entry.name);
  return accounts::admitted_remote(policy, std::move(entry), caller);
}

Result<int> login_run(const Arguments& arguments, const Caller& own) {
  // First, so that its children have no secret in their memory.
  const auth::Spawner spawner = TRY(auth::Spawner::start());
  if (arguments.operands.empty()) return fail_usage("name the server to sign in to: bulkhead login NAME");
  const policy::Policy policy = TRY(policy::load(own));
  const Caller caller =
      arguments.has("user") ? TRY(accounts::as_user(own, policy, arguments.value("user"))) : own;
  const policy::Entry entry = TRY(login_entry(policy, arguments.operands.front(), caller));
  const store::File file = auth::login_file(caller, entry);

  if (arguments.has("logout")) {
    TRY(accounts::with_oauth(entry, caller, spawner, [&](const auth::OAuthHttp& http) -> Result<> {
      const bool had_tokens = TRY(auth::log_out(http, file));
      fmt::print("{} {}.\n", had_tokens ? "Signed out of" : "There was no login to", entry.name);
      return {};
    }));
    return 0;
  }
  if (!caller.served_user.empty()) TRY(store::update(file, auth::keep_sign_in_id));
  const auth::LoginOptions options{auth::parse_scopes(join(arguments.all("scope"), " ")),
                                   !arguments.has("no-browser"), arguments.has("device")};
  TRY(accounts::with_oauth(entry, caller, spawner, [&](const auth::OAuthHttp& http) {
    return auth::log_in(http, file, options, caller.environment);
  }));
  std::ignore = trust::withdraw_notices(caller, entry.name, [](const EventText& notice) {
    return notice.rule == spelling(RuleId::oauth) || notice.rule == spelling(RuleId::oauth_scopes);
  });
  fmt::print("Signed in to {}.\n", entry.name);
  return 0;
}

}  // namespace

Command login_command() {
  return {.name = "login",
          .summary = "Sign in to a remote server",
          .operands = "NAME",
          .most_operands = 1,
          .options = {{"scope", "SCOPE", "Ask for this scope too", true},
                      {"no-browser", "", "Only print the address to open"},
                      {"device", "", "Sign in with a short code, in a browser on any machine"},
                      {"logout", "", "Revoke and forget the stored tokens"},
                      {"user", "SUBJECT", "Act on the login of this user of serve"}},
          .examples = {"bulkhead login tracker", "bulkhead login tracker --no-browser",
                       "bulkhead login tracker --device", "bulkhead login tracker --scope issues:write",
                       "bulkhead login tracker --logout"},
          .run = login_run};
}

}  // namespace bulkhead::cli
