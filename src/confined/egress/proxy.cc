#include "confined/egress/proxy.h"

#include <algorithm>
#include <tuple>

#include "confined/egress/http_relay.h"
#include "confined/egress/pump.h"
#include "lib/net/client_hello.h"

namespace bulkhead::egress {
namespace {

// Generous, since browsers connect ahead of need.
constexpr std::chrono::minutes kFirstByteTime{5};
constexpr std::chrono::seconds kHandshakeTime{30};

// A fatal TLS alert, so that the client's error says more than "connection closed".
constexpr std::string_view kAccessDenied{"\x15\x03\x03\x00\x02\x02\x31", 7};

void pass_through(const Proxy& proxy, net::Stream& client, const Route& route) {
  if (auto upstream = proxy.outbound.connect(route, Outbound::Carrying::bytes))
    tunnel(client, upstream->stream);
}

Result<> terminate_tls(const Proxy& proxy, net::Stream& client, const Route& route) {
  const net::TlsServer server = TRY(proxy.secrets.server_for(route.host));
  return client.accept_tls(server, net::deadline_in(kHandshakeTime));
}

void serve_tls(const Proxy& proxy, net::Stream& client, const std::vector<Route>& routes) {
  const auto named = net::peek_server_name(client, net::deadline_in(kHandshakeTime));
  if (!named)
    return proxy.reporter.refused(routes.front().host, routes.front().port, RuleId::hosts,
                                  named.error().message);
  const auto route = proxy.router.choose(routes, *named);
  if (!route) {
    std::ignore = client.write(kAccessDenied);
  } else if (!proxy.rules.has_secrets(route->host, route->port)) {
    pass_through(proxy, client, *route);
  } else if (const auto ended = terminate_tls(proxy, client, *route)) {
    relay_http_over_tls(proxy, client, *route);
  } else {
    proxy.reporter.failed(
        route->host, route->port,
        {ended.error().message + ". A server that ignores SSL_CERT_FILE and NODE_EXTRA_CA_CERTS needs its "
                                 "secret with deliver = \"plain\""});
  }
}

}  // namespace

void serve_connection(const Proxy& proxy, Fd socket) {
  const auto dialled = net::local_endpoint(socket.get());
  const std::vector<Route> routes = dialled ? proxy.router.routes_to(*dialled) : std::vector<Route>{};
  if (routes.empty()) return;
  net::tune_connection(socket.get());
  net::Stream client(std::move(socket));

  const auto checks_name = [&](const Route& route) {
    return proxy.rules.checks_name(route.host, route.port);
  };
  if (std::ranges::none_of(routes, checks_name)) return pass_through(proxy, client, routes.front());
  const auto secure = net::opens_with_tls(client, net::deadline_in(kFirstByteTime));
  if (!secure) return;
  if (*secure) return serve_tls(proxy, client, routes);
  relay_plain_http(proxy, client, routes);
}

}  // namespace bulkhead::egress
