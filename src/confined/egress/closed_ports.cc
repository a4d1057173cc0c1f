#include "confined/egress/closed_ports.h"

#include <linux/filter.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>

#include <array>

namespace bulkhead::egress {
namespace {

// The kernel's resets have no IP options.
struct Reset {
  iphdr ip;
  tcphdr tcp;
};

}  // namespace

Result<> see_only_resets(int raw_socket) {
  // The answer to a SYN that nobody takes has RST and ACK set, and the sequence number zero.
  std::array<sock_filter, 6> program{{
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, sizeof(iphdr) + 13),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_RST | TH_ACK, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof(iphdr) + 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, sizeof(Reset)),
      BPF_STMT(BPF_RET | BPF_K, 0),
  }};
  const sock_fprog filter{program.size(), program.data()};
  if (::setsockopt(raw_socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) != 0)
    return fail_errno("watch for refused ports");
  return {};
}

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
