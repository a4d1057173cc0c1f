#include "host/serve/supervisor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "confined/front/front_process.h"
#include "host/journal/launch_journal.h"
#include "host/replica/record_process.h"
#include "host/state/state_key.h"
#include "lib/net/reserved_ports.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::serve {
namespace {

Result<FrontConfiguration> open_listeners(const Setup& setup) {
  FrontConfiguration front{
      .settings = setup.settings, .servers = setup.servers, .token_file = setup.token_file};
  front.listener = TRY(http::listen_on(setup.settings.listen));
  if (!setup.settings.metrics.empty()) front.metrics_listener = TRY(http::listen_on(setup.settings.metrics));
  if (!setup.link.empty()) front.link_listener = TRY(http::listen_on(setup.link));
  front.origin = setup.origin(front.listener);
  return front;
}

Result<Process> start_records(const Setup& setup, const Caller& caller, FrontConfiguration& front) {
  auto ends = TRY(ipc::Channel::make_pair());
  front.records = std::move(ends.first);
  const RecordOrders orders{setup.shared, front.origin,
                            front.link_listener ? front.link_listener->authority() : "",
                            std::chrono::seconds(setup.settings.limits.lease_seconds)};
  return start_record_process(orders, caller, std::move(ends.second));
}

void allow_many_descriptors() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

// Runs in the front's process, so that no gate or sandbox inherits the token, the TLS key or a proxy's
// password from the supervisor.
Result<> load_secrets(const Setup& setup, const Caller& caller, FrontConfiguration& front) {
  const policy::ServeSettings& settings = setup.settings;
  if (!settings.tls_key.empty())
    front.tls = TRY(net::TlsServer::load(settings.tls_certificate, settings.tls_key));
  if (setup.shared != nullptr) {
    std::string key = TRY(state::derive_key(setup.shared->key_file, "link"));
    front.link_tls = TRY(net::SharedKeyTls::create(std::move(key)));
  }
  if (!setup.token_file.empty()) front.token_digest = TRY(read_token_digest(setup));
  front.introspection_secret = TRY(read_introspection_secret(setup, caller.environment));
  if (!settings.auth.issuer.empty()) front.network = TRY(net::read_settings(caller.environment));
  return {};
}

// This process's copies of the listeners and of `supervisor` close on return.
Result<Process> start_front(const Setup& setup, const Caller& caller, FrontConfiguration front,
                            ipc::Channel supervisor, journal::Launch& journal) {
  // The front has stdin until it is confined, since the token's file may be /dev/stdin.
  sandbox::Descriptors descriptors{.keep = journal.writer_descriptors(), .input = STDIN_FILENO};
  descriptors.keep.insert(descriptors.keep.end(),
                          {supervisor.fd(), front.records.fd(), front.listener.socket.get()});
  if (front.link_listener) descriptors.keep.push_back(front.link_listener->socket.get());
  if (front.metrics_listener) descriptors.keep.push_back(front.metrics_listener->socket.get());
  Fd stop_signals;
  const auto prepare = [&]() -> Result<Strings> {
    ::setsid();  // Ctrl-C must reach only the supervisor, which passes it on.
    stop_signals = TRY(catch_signals({SIGTERM, SIGINT}));
    TRY(load_secrets(setup, caller, front));
    TRY(adopt_streams(-1, -1, STDERR_FILENO));
    allow_many_descriptors();
    return front.network.ca.paths();
  };
  const auto run = [&]() -> Result<int> {
    TRY(run_front(std::move(front), supervisor, stop_signals.get(), journal.hand_out()));
    return 0;
  };
  return sandbox::spawn_confined(
      sandbox::Role::front, descriptors,
      {.prepare = prepare, .run = [&] { return exit_code_of(run()); }, .resolver = &front.resolver});
}

ExitStatus serve_front_until_it_ends(EventLoop& loop, Process& front, ipc::Channel& channel, int signals,
                                     GateProcesses& gates) {
  bool draining = false;
  const Watch on_signal(loop, signals, Watch::kRead, [&](uint32_t) {
    if (take_signal(signals) == 0) return;
    if (!draining) say("finishing open requests; signal again to stop at once");
    front.signal(std::exchange(draining, true) ? SIGKILL : SIGTERM);
  });
  const Watch on_end(loop, front.fd(), Watch::kRead, [&](uint32_t) { loop.stop(); });
  Watch on_request;
  on_request = Watch(loop, channel.fd(), Watch::kRead, [&](uint32_t) {
    const auto taken = gates.take_request(channel);
    if (taken) return;
    if (taken.error().code != EPIPE) {
      say_line(taken.error().message);
      front.signal(SIGKILL);
    }
    on_request.cancel();
  });
  loop.run();
  return front.wait();
}

}  // namespace

Result<int> supervise(const Setup& setup, const policy::JournalSettings& retention, const Caller& caller,
                      const GateRunner& run_gate) {
  FrontConfiguration configuration = TRY(open_listeners(setup));
  const std::string origin = configuration.origin;
  // A sandbox that may reach loopback must not get at other servers through us.
  const Fd reservation = TRY(net::reserve_port(caller.folders, configuration.listener.port));
  const Process records = TRY(start_records(setup, caller, configuration));
  const auto loop = TRY(EventLoop::create());
  auto channels = TRY(ipc::Channel::make_pair());
  journal::Launch journal = TRY(
      journal::Launch::open({.caller = caller, .server = "serve", .settings = retention, .client = "http"}));

  auto front = start_front(setup, caller, std::move(configuration), std::move(channels.second), journal);
  forget_introspection_secret(setup, caller.environment);
  if (!front) {
    TRY(journal.close());
    return Failure(front.error());
  }
  // Only now, so that Ctrl-C still ends a start that waits for the token's file.
  const Fd signals = TRY(catch_signals({SIGTERM, SIGINT}));
  journal.attend(*loop, [&] { front->signal(SIGKILL); });

  GateProcesses gates(*loop, setup, caller, origin, run_gate);
  const ExitStatus status = serve_front_until_it_ends(*loop, *front, channels.first, signals.get(), gates);
  channels.first.close();
  gates.wait_for_all();
  TRY(journal.close());
  journal.flush_export(std::chrono::seconds(5));  // A pod's disk goes with it.
  if (status.signal != 0) return fail("the HTTP front {}", status.describe());
  return status.code;
}

}  // namespace bulkhead::serve
