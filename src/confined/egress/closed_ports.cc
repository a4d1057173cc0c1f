#include "confined/egress/closed_ports.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>

namespace bulkhead::egress {
namespace {

// The kernel's resets have no IP options.
struct Reset {
  iphdr ip;
  tcphdr tcp;
};

}  // namespace

std::optional<net::Endpoint> take_closed_port(int raw_socket) {
  Reset reset{};
  // Checked again, since packets may have been queued before there was a filter.
  if (::recv(raw_socket, &reset, sizeof(reset), MSG_DONTWAIT) != sizeof(reset) ||
      reset.ip.ihl != sizeof(iphdr) / 4 || reset.tcp.th_flags != (TH_RST | TH_ACK) || reset.tcp.th_seq != 0) {
    return std::nullopt;
  }
  return net::Endpoint{net::Address::v4(ntohl(reset.ip.saddr)), ntohs(reset.tcp.th_sport)};
}

}  // namespace bulkhead::egress
