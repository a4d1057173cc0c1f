#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/net/address.h"
#include "lib/net/host_grant.h"

// What an entry allows on the network. Pure; every host is normal (lib/net/host_grant.h).
namespace bulkhead::egress {

struct SecretRule {
  std::string name;
  net::HostGrants hosts;
  std::string header;
  std::string query;
  std::string placeholder;

  bool applies_to(std::string_view host, uint16_t port) const;
};

struct Rules {
  net::HostGrants hosts;
  net::HostGrants private_hosts;
  std::vector<SecretRule> secrets;  // Those that are swapped.

  bool grants_host(std::string_view host) const;
  bool grants(std::string_view host, uint16_t port) const;
  std::vector<uint16_t> ports() const;

  // Where a granted host may lead on that port, or with zero on any.
  net::Reach reach(std::string_view host, uint16_t port) const;

  bool has_secrets(std::string_view host, uint16_t port) const;

  // Whether the client speaks first there, and must name a granted host when it does.
  bool checks_name(std::string_view host, uint16_t port) const;
};

// "localhost", "127.0.0.1" or "::1". Clients use them interchangeably.
bool is_localhost(std::string_view host);

}  // namespace bulkhead::egress
