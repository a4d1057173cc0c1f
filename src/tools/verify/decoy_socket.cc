#include "tools/verify/decoy_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace bulkhead::verify {
namespace {

Result<Fd> attach_socket(const std::string& path, int (*attach)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof(address.sun_path)) return system_failure(ENAMETOOLONG, "use the socket " + path);
  path.copy(address.sun_path, path.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return fail_errno("use the socket {}", path);
  return socket;
}

}  // namespace

Result<Fd> listen_at(const std::string& socket_path) {
  Fd socket = TRY(attach_socket(socket_path, ::bind));
  if (::listen(socket.get(), SOMAXCONN) != 0) return fail_errno("listen at {}", socket_path);
  return socket;
}

Result<> connect_to_socket(const std::string& socket_path) {
  TRY(attach_socket(socket_path, ::connect));
  return {};
}

bool has_connection(int listener) {
  pollfd waiting{listener, POLLIN, 0};
  return ::poll(&waiting, 1, 0) > 0;
}

}  // namespace bulkhead::verify
