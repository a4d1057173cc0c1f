#include "host/serve/supervisor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "confined/front/front.h"
#include "confined/journal/confined_writer.h"
#include "host/journal/launch_journal.h"
#include "lib/base/process.h"
#include "lib/http/accepted_socket.h"
#include "lib/ipc/channel.h"
#include "lib/net/reserved_ports.h"
#include "lib/sandbox/confine_self.h"

namespace bulkhead::serve {
namespace {

constexpr auto kGateGrace = std::chrono::seconds(10);

struct Listeners {
  http::Listener main;
  std::optional<http::Listener> metrics;
};

// A child leaves the terminal's process group, so that Ctrl-C reaches only the supervisor and the drain is
// orderly.
int run_detached(const std::function<Result<int>()>& body) {
  ::setsid();
  const auto outcome = body();
  if (outcome) return *outcome;
  say_line(outcome.error().message);
  return static_cast<int>(outcome.error().fault);
}

Result<GatePipes> ask_for_gate(const ipc::Channel& supervisor, const std::string& server,
                               const std::string& user) {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  const Json request = JsonObject{{"server", server}, {"user", user}};
  const std::vector descriptors = {input.read.get(), output.write.get()};
  TRY(supervisor.send_json(request, descriptors));
  return GatePipes{std::move(input.write), std::move(output.read)};
}

void announce(const Setup& setup, const FrontParts& parts) {
  if (!setup.token_file.empty()) {
    say("clients must send \"Authorization: Bearer TOKEN\", with the token in {}", setup.token_file);
  } else if (setup.settings.auth.issuer.empty()) {
    say("warning: no authentication, so every user and program on this machine can use these servers");
  } else {
    say("clients need a token from {}", setup.settings.auth.issuer);
  }
  if (!parts.listener.loopback && !parts.tls)
    say("warning: without TLS, tokens cross the network in the clear");
  if (parts.listener.wildcard && setup.settings.url.empty() && setup.settings.hosts.empty()) {
    say("warning: only requests for localhost are answered; name this host with --url or serve.hosts");
  }
  if (parts.metrics_listener) say("metrics at http://{}/metrics", parts.metrics_listener->authority());
  for (const std::string& server : parts.servers) say("serving {}/mcp/{}", parts.origin, server);
  say("listening on {}", parts.listener.authority());
}

void allow_many_descriptors() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// The token and the TLS key are read here, after the fork, so that no gate or sandbox inherits them.
Result<int> run_front(const Setup& setup, const Caller& caller, Listeners listeners,
                      const ipc::Channel& supervisor, journal::Writer journal) {
  const policy::ServeSettings& settings = setup.settings;
  const bool oauth = !settings.auth.issuer.empty();
  const auto loop = TRY(EventLoop::create());
  const Fd signals = TRY(catch_signals({SIGTERM, SIGINT}));
  FrontParts parts{.settings = settings, .origin = setup.origin(listeners.main), .servers = setup.servers};
  parts.listener = std::move(listeners.main);
  parts.metrics_listener = std::move(listeners.metrics);
  if (!settings.tls_key.empty())
    parts.tls = TRY(http::TlsIdentity::load(settings.tls_certificate, settings.tls_key));
  if (!setup.token_file.empty()) parts.token_digest = TRY(read_token_digest(setup));
  net::Settings network;
  if (oauth) network = TRY(net::read_settings(caller.environment));
  allow_many_descriptors();

  caller.environment.erase();
  if (const auto confined = sandbox::confine_self(sandbox::Rights::listen, network.ca.paths()); !confined) {
    return fail_as(Fault::no_sandbox, confined.error());
  }

  if (oauth) parts.keys = TRY(IssuerKeys::start(*loop, settings.auth, std::move(network)));
  parts.launcher = std::bind_front(ask_for_gate, std::cref(supervisor));
  parts.record = [&](const Event& event, const std::string& user) {
    const journal::Origin origin{.user = user};
    std::ignore = journal.append(event, {.origin = &origin});  // The request is refused in any case.
  };
  announce(setup, parts);
  Front front(*loop, std::move(parts));
  const Watch stopping(*loop, signals.get(), Watch::kRead, [&](uint32_t) {
    take_signal(signals.get());
    front.drain([&] { loop->stop(); });
  });
  loop->run();
  return 0;
}

// The gates that the front has asked for. It may be compromised, so it gets only served names, and only so
// many.
class Gates {
 public:
  Gates(EventLoop& loop, const Setup& setup, const GateRunner& run_gate)
      : loop_(loop), setup_(setup), run_gate_(run_gate) {}

  Result<> start(ipc::Channel::Letter letter) {
    const std::string server = string_member(letter.body, "server");
    const std::string user = string_member(letter.body, "user");
    if (!holds(setup_.servers, server) || user.empty() || letter.descriptors.size() != 2) {
      return fail("the front asked for a server that is not served");
    }
    // Those that the front has ended take a moment to go.
    if (running_.size() >= 2 * setup_.settings.limits.sandboxes + 8)
      return fail("too many servers are still stopping");
    const GateRequest request{server, user, std::move(letter.descriptors[0]),
                              std::move(letter.descriptors[1]), setup_.private_files()};
    const std::vector kept = {request.input.get(), request.output.get()};
    Process process =
        TRY(fork_process(kept, [&] { return run_detached([&] { return run_gate_(request); }); }));
    const pid_t pid = process.pid();
    Watch ended(loop_, process.fd(), Watch::kRead, [this, pid](uint32_t) {
      running_.erase(pid);
      if (finishing_ && running_.empty()) loop_.stop();
    });
    running_.emplace(pid, Running{std::move(process), std::move(ended)});
    return {};
  }

  // Their pipes closed with the front, so they are already on their way out.
  void wait_for_all() {
    finishing_ = true;
    const Timer patience(loop_, kGateGrace, [this] { loop_.stop(); });
    if (!running_.empty()) loop_.run();
  }

 private:
  struct Running {
    Process process;
    Watch ended;
  };

  EventLoop& loop_;
  const Setup& setup_;
  const GateRunner& run_gate_;
  std::map<pid_t, Running> running_;
  bool finishing_ = false;
};

ExitStatus attend_front(EventLoop& loop, Process& front, const ipc::Channel& channel, int signals,
                        Gates& gates) {
  bool draining = false;
  const Watch on_signal(loop, signals, Watch::kRead, [&](uint32_t) {
    if (take_signal(signals) == 0) return;
    if (!draining) say("finishing open requests; signal again to stop at once");
    front.signal(std::exchange(draining, true) ? SIGKILL : SIGTERM);
  });
  const Watch on_end(loop, front.fd(), Watch::kRead, [&](uint32_t) { loop.stop(); });
  Watch on_request;
  on_request = Watch(loop, channel.fd(), Watch::kRead, [&](uint32_t) {
    auto letter = channel.receive_json();
    if (!letter) {
      if (letter.error().code != EPIPE) front.signal(SIGKILL);
      return on_request.cancel();
    }
    if (const auto started = gates.start(*std::move(letter)); !started) say_line(started.error().message);
  });
  loop.run();
  return front.wait();
}

}  // namespace

Result<int> supervise(const Setup& setup, const policy::JournalSettings& retention, const Caller& caller,
                      const GateRunner& run_gate) {
  Listeners listeners;
  listeners.main = TRY(http::listen_on(setup.settings.listen));
  if (!setup.settings.metrics.empty()) listeners.metrics = TRY(http::listen_on(setup.settings.metrics));
  // A sandbox that may reach loopback must not get at other servers through us.
  const Fd reservation = TRY(net::reserve_port(caller.folders, listeners.main.port));
  const auto loop = TRY(EventLoop::create());
  const Fd signals = TRY(catch_signals({SIGTERM, SIGINT}));
  auto channels = TRY(ipc::Channel::make_pair());
  journal::Launch journal = TRY(journal::Launch::open(caller.folders, "serve", retention));

  std::vector<int> kept = journal.writer_descriptors();
  kept.insert(kept.end(), {channels.second.fd(), listeners.main.socket.get()});
  if (listeners.metrics) kept.push_back(listeners.metrics->socket.get());
  Process front = TRY(fork_process(kept, [&] {
    return run_detached([&] {
      return run_front(setup, caller, std::move(listeners), channels.second,
                       journal::confined_writer(journal.hand_out()));
    });
  }));
  listeners = {};
  channels.second.close();
  journal.attend(*loop, [&] { front.signal(SIGKILL); });

  Gates gates(*loop, setup, run_gate);
  const ExitStatus status = attend_front(*loop, front, channels.first, signals.get(), gates);
  channels.first.close();
  gates.wait_for_all();
  TRY(journal.close());
  if (status.signal != 0) return fail("the HTTP front {}", status.describe());
  return status.code;
}

}  // namespace bulkhead::serve
