#include "host/remote/remote.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <tuple>

#include "confined/bridge/bridge_process.h"
#include "host/oauth/keeper.h"
#include "host/oauth/stored_login.h"
#include "host/secrets/account.h"
#include "host/secrets/entry_network.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::remote {
namespace {

constexpr std::chrono::seconds kRefreshTime{35};

// Made without the OAuth client's secret and key, so that neither can reach the bridge through a header.
Result<BridgeTarget> target_for_bridge(policy::Entry entry, secrets::Values values) {
  policy::OAuthClient& oauth = entry.remote()->oauth;
  values.erase(std::exchange(oauth.client_secret, {}));
  values.erase(std::exchange(oauth.private_key, {}));
  const auth::RemoteServer server = TRY(auth::make_remote_server(entry, values));
  BridgeTarget target{server.name, server.url, server.headers, !oauth.scopes.empty()};
  target.secrets = secrets::in_concealing_order(entry, values);
  const std::string_view authorization = server.headers.get("Authorization");
  target.secrets.emplace_back(authorization.substr(authorization.rfind(' ') + 1));
  return target;
}

// A user of `serve` cannot run `bulkhead login`, so they are told of their own page.
Result<> answer_token_questions(const ipc::Channel& bridge, const auth::OAuthHttp& http,
                                const policy::Entry& entry, const Caller& caller) {
  const store::File file = auth::login_file(caller, entry);
  if (!secrets::uses_account(entry, caller)) return auth::answer_token_questions(bridge, http, file);
  for (;;) {
    const TokenQuestion question = TRY(bridge.receive<TokenQuestion>());
    Result<Access> access = auth::obtain_access(http, file, question);
    if (access && access->token.empty() && question.challenge) {
      access->obstacle = fmt::format("{} does not accept your own account. Connect it again at {} and retry",
                                     entry.name, secrets::account_page(entry, caller));
    }
    TRY(bridge.send<Result<Access>>(access));
  }
}

// Fails only before it has sent the bridge its target.
Result<> run_keeper(const policy::Entry& entry, const Caller& caller, const secrets::Credentials& credentials,
                    const ipc::Channel& bridge) {
  // The keeper ends when the bridge does, and not by a signal: killed during a refresh, it would lose the
  // only copy of the new refresh token.
  ::prctl(PR_SET_PDEATHSIG, 0);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "bulkhead-keeper");
  const BridgeHello hello = TRY(bridge.receive<BridgeHello>());
  TRY(adopt_streams(-1, -1, -1));

  const auth::Spawner spawner = TRY(auth::Spawner::start());
  const secrets::Values values = TRY(secrets::reveal(credentials));
  const auth::RemoteServer server = TRY(auth::make_remote_server(entry, values));
  const BridgeTarget target = TRY(target_for_bridge(entry, values));
  const net::Settings network = TRY(secrets::network_settings(entry, caller, values));
  TRY(bridge.send<Result<BridgeTarget>>(target));
  TRY(bridge.send<net::Settings>(network));

  const Result<> ended =
      answer_token_questions(bridge, auth::OAuthHttp(server, spawner, network), entry, caller);
  if (!ended && ended.error().code == EBADMSG)
    ::syscall(SYS_pidfd_send_signal, hello.process.get(), SIGKILL, nullptr, 0);
  return {};
}

// Runs in the bridge, before it is confined.
Result<BridgeTarget> greet_keeper(const ipc::Channel& keeper) {
  const BridgeHello hello{Fd(static_cast<int>(::syscall(SYS_pidfd_open, ::getpid(), 0)))};
  if (!hello.process) return fail_errno("follow a new process");
  TRY(keeper.send<BridgeHello>(hello));
  return TRY(keeper.receive<Result<BridgeTarget>>(ipc::Channel::kLargestMessage));
}

Result<Process> start_bridge(BridgeSettings settings, ipc::Channel keeper, sandbox::Streams streams,
                             int events) {
  const auto prepare = [&]() -> Result<Strings> {
    // The bridge stands in for a server's process, which the monitor stops with these signals.
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGQUIT}) std::signal(number, SIG_DFL);
    settings.target = TRY(greet_keeper(keeper));
    settings.network = TRY(keeper.receive<net::Settings>());
    return settings.network.ca.paths();
  };
  const auto run = [&]() -> int { run_bridge(std::move(settings), std::move(keeper), events); };
  return sandbox::spawn_confined(sandbox::Role::bridge,
                                 {.keep = {events, keeper.fd()},
                                  .input = streams.input,
                                  .output = streams.output,
                                  .errors = streams.errors},
                                 {.prepare = prepare, .run = run, .resolver = &settings.resolver});
}

}  // namespace

Remote::~Remote() {
  bridge_ = Process();
  if (keeper_) keeper_.wait_for(kRefreshTime);
}

Result<Remote> start(const policy::Entry& entry, const Caller& caller,
                     const secrets::Credentials& credentials, sandbox::Streams streams, int events) {
  auto ends = TRY(ipc::Channel::make_pair());
  Process keeper = TRY(fork_process({ends.first.fd(), credentials.sealed.get()}, [&] {
    const Result<> kept = run_keeper(entry, caller, credentials, ends.first);
    if (!kept) std::ignore = ends.first.send<Result<BridgeTarget>>(Failure(kept.error()));
    return kept ? 0 : 1;
  }));
  ends.first.close();

  BridgeSettings settings{.transport = entry.remote()->transport, .limits = entry.limits};
  Process bridge = TRY(start_bridge(std::move(settings), std::move(ends.second), streams, events));
  return Remote(std::move(keeper), std::move(bridge));
}

}  // namespace bulkhead::remote
