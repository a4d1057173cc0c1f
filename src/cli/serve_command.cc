#include "cli/command.h"
#include "host/monitor/managed_entry.h"
#include "host/monitor/monitor.h"
#include "host/policy_file/load.h"
#include "host/serve/supervisor.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::cli {
namespace {

// The policy is read afresh for each sandbox, so `allow` and `approve` need no restart.
Result<int> serve_one(const Caller& caller, const serve::Setup& setup, const messages::StartGate& request) {
  const policy::Policy policy = TRY(policy::load(caller));
  const policy::Entry entry = TRY(policy::find_entry(policy, request.server));
  const monitor::Invocation invocation{.policy = policy,
                                       .entry = entry,
                                       .caller = caller,
                                       .user = request.user,
                                       .hide = setup.private_files()};
  return monitor::serve_entry(invocation, request.input.get(), request.output.get());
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
  return serve::supervise(
      setup, policy.journal, caller, [&](const messages::StartGate& request) -> Result<int> {
        // The managed policy may have changed since.
        const auto allowed = monitor::check_serving(TRY(policy::load(caller)), {request.server},
                                                    *policy.serve, flags.no_auth, caller);
        if (!allowed)
          return monitor::explain_to_client(allowed.error(), request.input.get(), request.output.get());
        return serve_one(caller, setup, request);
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
