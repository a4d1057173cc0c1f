#include "lib/http/listener.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <array>
#include <optional>

#include "lib/base/text.h"

namespace bulkhead::http {
namespace {

std::optional<sockaddr_storage> socket_address(std::string_view host, uint16_t port) {
  sockaddr_storage address{};
  if (host.starts_with('[') && host.ends_with(']')) {
    auto& v6 = reinterpret_cast<sockaddr_in6&>(address);
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(port);
    const std::string inside(host.substr(1, host.size() - 2));
    return ::inet_pton(AF_INET6, inside.c_str(), &v6.sin6_addr) == 1 ? std::optional(address) : std::nullopt;
  }
  auto& v4 = reinterpret_cast<sockaddr_in&>(address);
  v4.sin_family = AF_INET;
  v4.sin_port = htons(port);
  const std::string numeric(host == "localhost" ? "127.0.0.1" : host);
  return ::inet_pton(AF_INET, numeric.c_str(), &v4.sin_addr) == 1 ? std::optional(address) : std::nullopt;
}

}  // namespace

std::string address_text(const sockaddr_storage& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const in6_addr& v6 = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  if (address.ss_family == AF_INET) {
    ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in&>(address).sin_addr, text.data(), text.size());
  } else if (address.ss_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&v6)) {
    ::inet_ntop(AF_INET, &v6.s6_addr[12], text.data(), text.size());
  } else if (address.ss_family == AF_INET6) {
    ::inet_ntop(AF_INET6, &v6, text.data(), text.size());
  }
  return text.data();
}

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  const int64_t port =
      colon == std::string_view::npos ? -1 : parse_integer(text.substr(colon + 1)).value_or(-1);
  const auto address = socket_address(text.substr(0, colon), 0);
  if (port < 0 || port > UINT16_MAX || !address) {
    return fail_usage(
        "cannot listen on \"{}\": write an IP address and a port, as in 127.0.0.1:8080 or [::1]:8080",
        visible(text));
  }
  const std::string ip = address_text(*address);
  return ListenAddress{.host = ip.contains(':') ? fmt::format("[{}]", ip) : ip,
                       .port = static_cast<uint16_t>(port),
                       .loopback = ip.starts_with("127.") || ip == "::1",
                       .wildcard = ip == "0.0.0.0" || ip == "::"};
}

Result<Listener> listen_on(std::string_view text) {
  Listener listener;
  static_cast<ListenAddress&>(listener) = TRY(parse_listen_address(text));
  sockaddr_storage address = *socket_address(listener.host, listener.port);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int on = 1;
  listener.socket = Fd(::socket(address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int fd = listener.socket.get();
  if (fd < 0 || ::setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(fd, generic, size) != 0 || ::listen(fd, SOMAXCONN) != 0 ||
      ::getsockname(fd, generic, &size) != 0) {
    return fail_errno("listen on {}", text);
  }
  listener.port =
      ntohs(reinterpret_cast<const sockaddr_in&>(address).sin_port);  // The same place in both families.
  return listener;
}

}  // namespace bulkhead::http
