#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "confined/egress/egress_reporter.h"
#include "lib/net/dns.h"
#include "lib/net/network_settings.h"
#include "lib/net/socket_address.h"
#include "model/egress/egress_rules.h"

namespace bulkhead::egress {

// A granted destination.
struct Route {
  std::string host;
  uint16_t port = 0;
  std::vector<net::Address> addresses;  // Checked. Empty if only the user's proxy can resolve the host.
};

// Decides where the sandbox may go, and reports each refusal. It dials nothing, and asks the resolver about
// granted names only. Any thread may use it.
class Router {
 public:
  using Resolver = std::function<Result<std::vector<net::Address>>(std::string_view)>;

  struct Answer {
    net::DnsStatus status = net::DnsStatus::no_such_name;
    std::vector<net::Address> addresses;
  };

  Router(const Rules& rules, const net::ProxySettings& proxy, Reporter& reporter, Resolver resolver)
      : rules_(rules), proxy_(proxy), reporter_(reporter), resolver_(std::move(resolver)) {}

  // The answer to any question that needs no look-up. For the rest, look_up() gives IPv4 addresses.
  std::optional<Answer> answer_at_once(const net::DnsQuestion& question);
  Answer look_up(const std::string& host);

  // The granted hosts that a connection to `dialled` could be meant for. Empty is a refusal.
  std::vector<Route> routes_to(const net::Endpoint& dialled);

  // The route for the host that the client then named in TLS or HTTP; `named` is empty if it named none.
  std::optional<Route> choose(const std::vector<Route>& routes, std::string_view named);

  // For a connection that the sandbox's kernel turned away.
  void note_closed_port(const net::Endpoint& dialled);

 private:
  using Addresses = std::vector<net::Address>;

  bool is_proxied(std::string_view host) const;
  bool keep_reachable(Route& route);
  Addresses remember(const std::string& host, const Addresses& checked);
  std::vector<Route> candidate_routes(const net::Endpoint& dialled);
  std::optional<Route> localhost_route(const net::Endpoint& dialled) const;

  const Rules& rules_;
  const net::ProxySettings& proxy_;
  Reporter& reporter_;
  Resolver resolver_;

  std::mutex mutex_;
  std::map<net::Address, std::map<std::string, Addresses>> answers_;  // By address given out: its hosts.
  std::map<std::string, net::Address> synthetic_addresses_;
  size_t answer_count_ = 0;
  uint32_t synthetic_count_ = 0;
};

}  // namespace bulkhead::egress
