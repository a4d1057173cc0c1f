#include <functional>

#include "cli/command.h"
#include "host/accounts/await_account.h"
#include "host/monitor/managed_entry.h"
#include "host/monitor/monitor.h"
#include "host/policy_file/load.h"
#include "host/serve/supervisor.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::cli {
namespace {

// The managed policy may have changed since `serve` started.
using StillAllowed = std::function<Result<>(const policy::Policy&, const std::string& server)>;

// The policy is read afresh for each sandbox, so `allow` and `approve` need no restart.
Result<int> serve_one(const Caller& caller, const serve::Setup& setup, const StillAllowed& still_allowed,
                      const std::string& server, int input, int output, bool may_stand_in = true) {
  const policy::Policy policy = TRY(policy::load(caller));
  if (const Result<> allowed = still_allowed(policy, server); !allowed)
    return monitor::explain_to_client(allowed.error(), input, output);
  const policy::Entry entry = TRY(policy::find_entry(policy, server));
  if (may_stand_in && accounts::lacks_credentials(entry, caller)) {
    return accounts::serve_once_supplied(entry, caller, input, output, [&](int from, int to) {
      return serve_one(caller, setup, still_allowed, server, from, to, false);
    });
  }
  const monitor::Invocation invocation{.policy = policy,
                                       .entry = entry,
                                       .caller = caller,
                                       .user = caller.served_user,
                                       .hide = setup.private_files()};
  return monitor::serve_entry(invocation, input, output);
}

Result<int> serve_run(const Arguments& arguments, const Caller& caller) {
  const policy::Policy policy = TRY(policy::load(caller));
  const serve::Flags flags{.listen = arguments.value("listen"),
                           .url = arguments.value("url"),
                           .metrics = arguments.value("metrics"),
                           .tls_certificate = arguments.value("tls-certificate"),
                           .tls_key = arguments.value("tls-key"),
                           .token_file = arguments.value("token-file"),
                           .link = arguments.value("link"),
                           .no_auth = arguments.has("no-auth"),
                           .shared = arguments.state,
                           .servers = arguments.operands};
  const serve::Setup setup = TRY(serve::make_setup(policy, flags, caller));
  const Strings& served = flags.servers.empty() ? policy.serve->servers : flags.servers;
  TRY(monitor::check_serving(policy, served, *policy.serve, flags.no_auth, caller));
  const StillAllowed still_allowed = [&](const policy::Policy& now, const std::string& server) {
    return monitor::check_serving(now, {server}, *policy.serve, flags.no_auth, caller);
  };
  return serve::supervise(setup, policy.journal, caller,
                          [&](const messages::StartGate& request, const Caller& user) {
                            return serve_one(user, setup, still_allowed, request.server, request.input.get(),
                                             request.output.get());
                          });
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Serve the policy's entries at /mcp/NAME over HTTP, with authentication",
      .operands = "[NAME...]",
      .most_operands = kAnyNumber,
      .options = {{"listen", "ADDR:PORT", "Listen here (default 127.0.0.1:8808)"},
                  {"url", "URL", "Where clients find this server, if not at that address"},
                  {"token-file", "FILE", "Require the bearer token in this file"},
                  {"no-auth", "", "Require nothing; on loopback only"},
                  {"tls-certificate", "FILE", "Use TLS, with this PEM certificate chain"},
                  {"tls-key", "FILE", "The certificate's PEM key"},
                  {"link", "ADDR:PORT", "With --state: where the other replicas reach this one"},
                  {"metrics", "ADDR:PORT", "Serve Prometheus metrics here, at /metrics"}},
      .examples = {"bulkhead serve", "bulkhead serve files --listen 127.0.0.1:9000 --token-file ~/mcp-token",
                   "bulkhead serve --listen 0.0.0.0:8443 --url https://mcp.example.com:8443 "
                   "--tls-certificate chain.pem --tls-key key.pem"},
      .run = serve_run};
}

}  // namespace bulkhead::cli
