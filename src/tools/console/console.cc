#include "tools/console/console.h"

#include <cerrno>
#include <csignal>
#include <utility>

#include "confined/console/console_process.h"
#include "lib/base/hash.h"
#include "lib/net/reserved_ports.h"
#include "lib/sandbox/spawn_confined.h"
#include "tools/console/console_api.h"

namespace bulkhead::console {
namespace {

// This process's copies of `listener` and `console` close on return.
Result<Process> start_http_process(http::Listener listener, ipc::Channel console, const Settings& settings) {
  const auto run = [&] {
    const Result<> served = run_http_process(std::move(listener), console, settings.read_only_reason);
    if (!served) say_line(served.error().message);
    return served ? 0 : 1;
  };
  return sandbox::spawn_confined(sandbox::Role::console, {.keep = {listener.socket.get(), console.fd()}},
                                 {.run = run});
}

}  // namespace

Result<> serve_console(const Caller& caller, const Settings& settings) {
  const http::ListenAddress address = TRY(http::parse_listen_address(settings.listen));
  if (!address.loopback) {
    return fail_usage(
        "the console listens on loopback only; to use it from elsewhere, forward its port with ssh -L");
  }
  http::Listener listener = TRY(http::listen_on(settings.listen));
  const Fd reservation = TRY(net::reserve_port(caller.folders, listener.port));

  std::signal(SIGPIPE, SIG_IGN);
  const Fd signals = TRY(catch_signals({SIGINT, SIGTERM, SIGHUP}));
  const auto loop = TRY(EventLoop::create());
  const Watch stop(*loop, signals.get(), Watch::kRead, [&](uint32_t) { loop->stop(); });

  const std::string origin = "http://" + listener.authority();
  auto channels = TRY(ipc::Channel::make_pair());
  TRY(channels.first.limit_stalls());
  Process http_process = TRY(start_http_process(std::move(listener), std::move(channels.second), settings));
  // Made after the fork, so that the HTTP process has no copy.
  const std::string token = to_hex(random_bytes(24));

  Api api(*loop, caller, settings, token);
  Result<> outcome;
  const Watch on_request(*loop, channels.first.fd(), Watch::kRead, [&](uint32_t) {
    outcome = api.take_request(channels.first);
    if (!outcome) loop->stop();
  });
  settings.on_ready(fmt::format("{}/?token={}", origin, token));
  loop->run();
  http_process.signal(SIGKILL);
  if (outcome || outcome.error().code != EPIPE) return outcome;
  return fail("the console's HTTP process {}", http_process.wait().describe());
}

}  // namespace bulkhead::console
