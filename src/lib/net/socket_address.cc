#include "lib/net/socket_address.h"

#include <netinet/in.h>

#include <cstring>

#include "lib/net/host_grant.h"

namespace bulkhead::net {

SocketAddress SocketAddress::from(const Endpoint& endpoint) {
  SocketAddress result;
  if (endpoint.address.is_v4()) {
    const sockaddr_in v4{AF_INET, htons(endpoint.port), {htonl(endpoint.address.v4_value())}, {}};
    std::memcpy(&result.storage, &v4, result.size = sizeof(v4));
  } else {
    sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    std::memcpy(&v6.sin6_addr, endpoint.address.bytes.data(), sizeof(v6.sin6_addr));
    std::memcpy(&result.storage, &v6, result.size = sizeof(v6));
  }
  return result;
}

Endpoint SocketAddress::endpoint() const {
  if (storage.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage, sizeof(v4));
    return {Address::v4(ntohl(v4.sin_addr.s_addr)), ntohs(v4.sin_port)};
  }
  sockaddr_in6 v6{};
  std::memcpy(&v6, &storage, sizeof(v6));
  Endpoint result{.port = ntohs(v6.sin6_port)};
  std::memcpy(result.address.bytes.data(), &v6.sin6_addr, sizeof(v6.sin6_addr));
  return result;
}

Result<Endpoint> local_endpoint(int socket) {
  SocketAddress local;
  if (::getsockname(socket, local.get(), &local.size) != 0) return fail_errno("read a socket's address");
  return local.endpoint();
}

Result<Fd> listen_on(const Endpoint& endpoint) {
  SocketAddress local = SocketAddress::from(endpoint);
  Fd socket(::socket(local.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      ::bind(socket.get(), local.get(), local.size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    const int code = errno;
    return system_failure(code, "listen on " + format_host_port(endpoint.address.text(), endpoint.port));
  }
  return socket;
}

}  // namespace bulkhead::net
