#include "lib/store/document_link.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/hash.h"

namespace bulkhead::store {
namespace {

// The address goes through a descriptor of the folder, whose path may be longer than an address can be.
Result<Fd> socket_in(const std::string& shared, int flags, int (*attach)(int, const sockaddr*, socklen_t)) {
  const Fd folder = TRY(open_file(shared, O_PATH | O_DIRECTORY));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format("/proc/self/fd/{}/socket", folder.get()).copy(address.sun_path, sizeof address.sun_path - 1);
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  if (!socket || attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return fail_errno("use the socket in {}", shared);
  return socket;
}

}  // namespace

// In 256 folders, since a change wakes every process that watches the folder.
std::string stamp_path(const std::string& shared, std::string_view name) {
  const std::string digest = to_hex(sha256(name));
  return fmt::format("{}/stamps/{}/{}", shared, digest.substr(0, 2), digest.substr(2, 30));
}

Result<Fd> listen_for_requests(const std::string& shared) {
  Fd socket = TRY(socket_in(shared, SOCK_NONBLOCK, ::bind));
  if (::listen(socket.get(), SOMAXCONN) != 0) return fail_errno("listen in {}", shared);
  return socket;
}

Result<DocumentLink> DocumentLink::open(const std::string& shared) {
  auto socket = socket_in(shared, 0, ::connect);
  if (!socket) return lost(socket.error());
  return DocumentLink(*std::move(socket));
}

Failure DocumentLink::lost(const Error& cause) {
  return Failure(Error{"cannot reach the shared state: " + cause.message, ENOTCONN});
}

}  // namespace bulkhead::store
