#include "host/remote/remote.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "confined/bridge/bridge.h"
#include "host/oauth/keeper.h"
#include "lib/sandbox/confine_self.h"

namespace bulkhead::remote {
namespace {

constexpr std::chrono::seconds kRefreshTime{35};

Json letter_of(const Error& error) {
  return JsonObject{{"error", visible(error.message)}, {"fault", static_cast<int>(error.fault)}};
}

// A child's first letter says whether it could start.
Result<Json> first_letter(const ipc::Channel& channel) {
  ipc::Channel::Letter letter = TRY(channel.receive_json());
  const std::string error = string_member(letter.body, "error");
  if (error.empty()) return std::move(letter.body);
  return fail_as(static_cast<Fault>(integer_member(letter.body, "fault")), Error{error});
}

Result<> keep_login(const policy::Entry& entry, const Caller& caller, const secrets::Credentials& credentials,
                    const net::Settings& network, const ipc::Channel& bridge) {
  // It ends when the bridge does. Killed in mid-refresh, it would lose the only copy of the new refresh
  // token.
  ::prctl(PR_SET_PDEATHSIG, 0);
  ::prctl(PR_SET_DUMPABLE, 0);
  ::prctl(PR_SET_NAME, "bulkhead-keeper");
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
  TRY(adopt_streams(-1, -1, -1));
  const secrets::Values values = TRY(secrets::reveal(credentials));
  const auth::Site site = TRY(auth::make_site(entry, values));

  JsonObject shared;
  for (const auto& [name, value] : values) {
    if (name != entry.remote()->oauth.client_secret && name != entry.remote()->oauth.private_key)
      shared[name] = value;
  }
  const JsonObject letter{{"secrets", std::move(shared)}};
  TRY(bridge.send_json(letter));
  auth::answer_token_questions(bridge, auth::Web(site, caller.environment, network),
                               auth::login_file(caller.folders, entry));
  return {};
}

Result<BridgeSettings> prepare_bridge(policy::Entry entry, const sandbox::Streams& streams,
                                      const ipc::Channel& keeper, net::Settings network) {
  TRY(adopt_streams(streams.input, streams.output, streams.errors));
  if (auto confined = sandbox::confine_self(sandbox::Rights::dial, network.ca.paths()); !confined) {
    return fail_as(Fault::no_sandbox, confined.error());
  }
  const Json letter = TRY(first_letter(keeper));
  BridgeSettings settings{
      .network = std::move(network), .transport = entry.remote()->transport, .limits = entry.limits};
  secrets::Values values;
  for (const auto& secret : object_member(letter, "secrets")) {
    const std::string value(secret.value().as_string());
    values.emplace(secret.key(), value);
    settings.secrets.push_back(value);
  }
  entry.remote()->oauth.client_secret.clear();
  entry.remote()->oauth.private_key.clear();
  settings.site = TRY(auth::make_site(entry, values));
  const std::string_view authorization = settings.site.headers.get("Authorization");
  settings.secrets.emplace_back(authorization.substr(authorization.rfind(' ') + 1));
  return settings;
}

}  // namespace

Remote::~Remote() {
  bridge_ = Process();
  if (keeper_) keeper_.wait_for(kRefreshTime);
}

Result<Remote> start(const policy::Entry& entry, const Caller& caller,
                     const secrets::Credentials& credentials, sandbox::Streams streams, int events) {
  const net::Settings network = TRY(net::read_settings(caller.environment));
  auto tokens = TRY(ipc::Channel::make_pair());
  Process keeper = TRY(fork_process({tokens.first.fd(), credentials.sealed.get()}, [&] {
    const Result<> kept = keep_login(entry, caller, credentials, network, tokens.first);
    if (!kept) std::ignore = tokens.first.send_json(letter_of(kept.error()));
    return kept ? 0 : 1;
  }));
  tokens.first.close();

  auto report = TRY(ipc::Channel::make_pair());
  const std::vector<int> kept = {streams.input, streams.output,     streams.errors,
                                 events,        tokens.second.fd(), report.second.fd()};
  Process bridge = TRY(fork_process(kept, [&] {
    ::prctl(PR_SET_NAME, "bulkhead-bridge");
    caller.environment.erase();
    auto settings = prepare_bridge(entry, streams, tokens.second, network);
    if (!report.second.send_json(settings ? Json() : letter_of(settings.error())) || !settings) return 1;
    report.second.close();
    run_bridge(*std::move(settings), std::move(tokens.second), events);
  }));
  report.second.close();
  TRY(first_letter(report.first));
  return Remote(std::move(keeper), std::move(bridge));
}

}  // namespace bulkhead::remote
