#include <cstdio>
#include <tuple>

#include "cli/command.h"
#include "host/monitor/admission.h"
#include "host/oauth/login.h"
#include "host/policy_file/load.h"
#include "host/secrets/entry_network.h"
#include "host/trust/notices.h"
#include "model/oauth/conceal.h"

namespace bulkhead::cli {
namespace {

Result<policy::Entry> login_entry(const Arguments& arguments, const Caller& caller) {
  if (arguments.operands.empty()) return fail_usage("name the server to sign in to: bulkhead login NAME");
  const policy::Policy policy = TRY(policy::load(caller));
  policy::Entry entry = TRY(policy::find_entry(policy, arguments.operands.front()));
  if (entry.remote() == nullptr) {
    return fail_usage(
        "{} runs on this machine, and only a server with a url has a login. For its credentials, see: "
        "bulkhead secret --help",
        entry.name);
  }
  // An edited entry could send its secrets elsewhere, or run a `command:` helper.
  const monitor::Invocation invocation{policy, entry, caller};
  TRY(monitor::admit(invocation));
  for (auto& [name, value] : entry.remote()->headers)
    value = TRY(monitor::expand_variables(value, invocation));
  entry.remote()->url = TRY(monitor::expand_variables(entry.remote()->url, invocation));
  return entry;
}

Result<int> login_run(const Arguments& arguments, const Caller& caller) {
  // First, so that its children have no secret in their memory.
  const auth::Spawner spawner = TRY(auth::Spawner::start());
  const policy::Entry entry = TRY(login_entry(arguments, caller));
  const secrets::Credentials credentials = TRY(secrets::resolve(entry, caller));

  const secrets::Values values = TRY(secrets::reveal(credentials));
  const auth::RemoteServer server = TRY(auth::make_remote_server(entry, values));
  net::Settings settings = TRY(secrets::network_settings(entry, caller, values));
  const auth::OAuthHttp http(server, spawner, std::move(settings));
  const store::File file = auth::login_file(caller.folders, entry);

  if (arguments.has("logout")) {
    const bool had_tokens = TRY(auth::log_out(http, file));
    fmt::print("{} {}.\n", had_tokens ? "Signed out of" : "There was no login to", entry.name);
    return 0;
  }
  const auth::LoginOptions options{auth::parse_scopes(join(arguments.all("scope"), " ")),
                                   !arguments.has("no-browser"), arguments.has("device")};
  if (auto done = auth::log_in(http, file, options, caller.environment); !done) {
    // The url may hold a secret, and so may the addresses that discovery derives from it.
    for (const auto& [name, value] : values) auth::conceal(done.error().message, {value});
    return Failure(done.error());
  }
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
                      {"logout", "", "Revoke and forget the stored tokens"}},
          .examples = {"bulkhead login tracker", "bulkhead login tracker --no-browser",
                       "bulkhead login tracker --device", "bulkhead login tracker --scope issues:write",
                       "bulkhead login tracker --logout"},
          .run = login_run};
}

}  // namespace bulkhead::cli
