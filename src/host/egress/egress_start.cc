#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "confined/egress/closed_ports.h"
#include "confined/egress/service.h"
#include "host/egress/egress.h"
#include "host/egress/egress_setup.h"
#include "host/secrets/sealed.h"
#include "lib/sandbox/confine_self.h"

namespace bulkhead::egress {
namespace {

Result<net::Identity> unseal_authority(const Setup& setup) {
  if (!setup.authority) return net::Identity{};
  const Json hidden = TRY(secrets::unseal(setup.authority.get()));
  return net::Identity{string_member(hidden, "certificate"), string_member(hidden, "key")};
}

// Stdin and stdout are the client's connection to the gate.
Result<> leave_the_caller() {
  const Fd nothing = TRY(open_file("/dev/null", O_RDWR));
  if (::dup2(nothing.get(), STDIN_FILENO) < 0 || ::dup2(nothing.get(), STDOUT_FILENO) < 0)
    return fail_errno("close stdio");
  // A key pressed at the terminal is for the server, which may need its network to shut down.
  for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGTERM}) std::signal(number, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  return {};
}

// Returns only if it could not start. Closes `report` once it is confined.
Result<> run_proxy(const Setup& setup, const Sockets& sockets, int events, Fd& report) {
  // A server with no grants dials nothing, so a proxy setting that cannot be used is no reason to stop it.
  net::Settings settings =
      TRY(sockets.listeners.empty() ? net::Settings{} : net::read_settings(setup.environment));
  setup.environment.erase();
  secrets::Values values = TRY(secrets::reveal(setup.credentials));
  net::Identity authority = TRY(unseal_authority(setup));
  TRY(leave_the_caller());
  if (sockets.resets >= 0) TRY(see_only_resets(sockets.resets));
  TRY(sandbox::confine_self(sandbox::Rights::listen, settings.ca.paths()));
  report.close();

  const net::Dialer dialer(std::move(settings));
  Reporter reporter(events, setup.server);
  Router router(setup.rules, dialer.proxy(), reporter, net::resolve);
  const Outbound outbound(dialer, setup.reservations.get(), reporter);
  Vault vault(setup.rules, std::move(values), std::move(authority));
  const Proxy proxy{setup.rules, reporter, router, outbound, vault};
  Service(proxy, sockets).run();
}

}  // namespace

Result<Process> start(const Prepared& prepared, const Sockets& sockets, int events) {
  const Setup& setup = *prepared.setup;
  Pipe report = TRY(make_pipe());
  std::vector<int> keep = sockets.listeners;
  keep.insert(keep.end(), {sockets.dns, sockets.resets, events, report.write.get(),
                           setup.credentials.sealed.get(), setup.authority.get(), setup.reservations.get()});
  Process process = TRY(fork_process(keep, [&] {
    const Result<> outcome = run_proxy(setup, sockets, events, report.write);
    std::ignore = write_all(report.write.get(), outcome.error().message);
    return 1;
  }));
  report.write.close();
  const std::string trouble = TRY(read_all(report.read.get(), 65536));
  if (!trouble.empty()) return fail_as(Fault::no_sandbox, {"cannot start the network filter: " + trouble});
  return process;
}

}  // namespace bulkhead::egress
