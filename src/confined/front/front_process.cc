#include "confined/front/front_process.h"

#include <functional>
#include <tuple>
#include <utility>

#include "confined/front/front.h"
#include "confined/journal/confined_writer.h"
#include "model/messages/serve_messages.h"

namespace bulkhead::serve {
namespace {

Result<GatePipes> ask_for_gate(const ipc::Channel& supervisor, const std::string& server,
                               const std::string& user) {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  const messages::FrontRequest request =
      messages::StartGate{server, user, std::move(input.read), std::move(output.write)};
  TRY(supervisor.send<messages::FrontRequest>(request));
  return GatePipes{std::move(input.write), std::move(output.read)};
}

void announce(const FrontConfiguration& front) {
  const policy::ServeSettings& settings = front.settings;
  if (!front.token_file.empty()) {
    say("clients must send \"Authorization: Bearer TOKEN\", with the token in {}", front.token_file);
  } else if (settings.auth.issuer.empty()) {
    say("warning: no authentication, so every user and program on this machine can use these servers");
  } else {
    say("clients need a token from {}", settings.auth.issuer);
  }
  if (!front.listener.loopback && !front.tls)
    say("warning: without TLS, tokens cross the network in the clear");
  if (front.listener.wildcard && settings.url.empty() && settings.hosts.empty()) {
    say("warning: only requests for localhost are answered; name this host with --url or serve.hosts");
  }
  if (front.link_listener) say("other replicas reach this one at {}", front.link_listener->authority());
  if (front.metrics_listener) say("metrics at http://{}/metrics", front.metrics_listener->authority());
  for (const std::string& server : front.servers) say("serving {}/mcp/{}", front.origin, server);
  say("listening on {}", front.listener.authority());
}

}  // namespace

Result<> run_front(FrontConfiguration configuration, const ipc::Channel& supervisor, int stop_signals,
                   journal::Handout journal) {
  const auto loop = TRY(EventLoop::create());
  journal::Writer writer = journal::confined_writer(std::move(journal));
  FrontServices services;
  services.issuer = TRY(connect_issuer(*loop, configuration));
  services.launcher = std::bind_front(ask_for_gate, std::cref(supervisor));
  services.helper_launcher = [&](Fd input, Fd output) {
    return supervisor.send<messages::FrontRequest>(
        messages::StartAccountHelper{std::move(input), std::move(output)});
  };
  services.record = [&](const Event& event, const std::string& user) {
    const journal::Origin origin{.user = user};
    std::ignore = writer.append(event, {.origin = &origin});  // The request is refused in any case.
  };
  Result<> outcome;
  services.records = std::move(configuration.records);
  services.give_up = [&](const Error& error) {
    outcome = Failure(error);
    loop->stop();
  };
  announce(configuration);
  Front front(*loop, std::move(configuration), std::move(services));
  const Watch stopping(*loop, stop_signals, Watch::kRead, [&](uint32_t) {
    take_signal(stop_signals);
    front.drain([&] { loop->stop(); });
  });
  loop->run();
  return outcome;
}

}  // namespace bulkhead::serve
