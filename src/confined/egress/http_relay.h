#pragma once

#include <vector>

#include "confined/egress/proxy.h"

// HTTP/1.1 between the sandbox and one host. Every request is parsed, held to that host and written anew.
namespace bulkhead::egress {

// The first request's Host chooses among `routes`.
void relay_plain_http(const Proxy& proxy, net::Stream& client, const std::vector<Route>& routes);

// For a client whose TLS was terminated by the proxy.
void relay_http_over_tls(const Proxy& proxy, net::Stream& client, const Route& route);

}  // namespace bulkhead::egress
