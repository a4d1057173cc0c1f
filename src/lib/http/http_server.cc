#include "lib/http/http_server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "lib/http/connection.h"

namespace bulkhead::http {

Response make_response(int status, std::string_view content_type, std::string body) {
  Response response{.status = status, .body = std::move(body)};
  response.headers.add("Content-Type", content_type);
  return response;
}

Response text_response(int status, std::string_view line) {
  Response response = make_response(status, "text/plain; charset=utf-8", fmt::format("{}\n", line));
  response.headers.add("X-Content-Type-Options", "nosniff");
  return response;
}

Server::Server(EventLoop& loop, Fd listener, ServerOptions options, Handler handler)
    : loop_(loop),
      listener_(std::move(listener)),
      options_(std::move(options)),
      handler_(std::move(handler)),
      watch_(loop, listener_.get(), Watch::kRead, [this](uint32_t) { accept_waiting(); }) {}

Server::~Server() = default;

void Server::accept_waiting() {
  constexpr int kMostAtOnce = 64;
  for (int i = 0; i < kMostAtOnce; ++i) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    Fd socket(::accept4(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size,
                        SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      admit(std::move(socket), address_text(address));
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      // Out of descriptors or memory: the listener stays readable, so pause instead of spinning.
      watch_.want(0);
      resume_ = Timer(loop_, std::chrono::milliseconds(100), [this] { watch_.want(Watch::kRead); });
      return;
    }
  }
}

void Server::admit(Fd socket, std::string peer) {
  const auto counted = per_peer_.find(peer);
  if (connections_.size() >= options_.connections ||
      (counted != per_peer_.end() && counted->second >= options_.connections_per_peer &&
       !(options_.is_proxy && options_.is_proxy(peer)))) {
    constexpr std::string_view kFull =
        "HTTP/1.1 503 Service Unavailable\r\nRetry-After: 1\r\nConnection: close\r\nContent-Length: "
        "21\r\n\r\n"
        "too many connections\n";
    if (options_.on_status) options_.on_status(503);
    if (options_.tls) return;
    std::array<char, 8192> discarded;  // Unread bytes would turn the close into a reset.
    ::recv(socket.get(), discarded.data(), discarded.size(), 0);
    ::send(socket.get(), kFull.data(), kFull.size(), MSG_NOSIGNAL);
    return;
  }
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  net::Stream stream(std::move(socket));
  if (options_.tls && !stream.expect_tls(*options_.tls)) return;  // Never fall back to plain text.
  ++per_peer_[peer];
  const auto connection = std::make_shared<Connection>(*this, std::move(stream), std::move(peer));
  connections_.emplace(connection.get(), connection);
}

void Server::forget(Connection& connection) {
  if (--per_peer_[connection.peer()] == 0) per_peer_.erase(connection.peer());
  connections_.erase(&connection);
  if (connections_.empty() && on_drained_) loop_.defer(std::exchange(on_drained_, nullptr));
}

void Server::drain(std::function<void()> on_drained, Clock::duration grace) {
  draining_ = true;
  accept_waiting();
  resume_.cancel();
  watch_.cancel();
  listener_.close();
  for (const auto& [key, connection] : connections_) connection->close_if_idle(grace);
  if (connections_.empty()) return loop_.defer(std::move(on_drained));
  on_drained_ = std::move(on_drained);
}

}  // namespace bulkhead::http
