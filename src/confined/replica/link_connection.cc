#include "confined/replica/link_connection.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include "lib/http/listener.h"
#include "lib/net/dial.h"
#include "lib/net/socket_address.h"

namespace bulkhead::serve {
namespace {

// To connect, and then to make progress with a request's bytes.
constexpr auto kSendTime = std::chrono::seconds(3);

}  // namespace

Result<std::shared_ptr<LinkConnection>> LinkConnection::open(EventLoop& loop, const net::SharedKeyTls& tls,
                                                             std::string_view address) {
  const http::ListenAddress parsed = TRY(http::parse_listen_address(address));
  const std::string_view host = parsed.host;
  const auto ip = net::parse_address(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
  if (!ip) return bulkhead::fail("{} is no address of a replica", address);
  auto target = net::SocketAddress::from({*ip, parsed.port});
  Fd socket(::socket(target.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || (::connect(socket.get(), target.get(), target.size) != 0 && errno != EINPROGRESS))
    return fail_errno("connect to the replica at {}", address);
  net::tune_connection(socket.get());
  net::Stream stream(std::move(socket));
  TRY(stream.begin_tls(tls));
  return std::make_shared<LinkConnection>(loop, std::move(stream));
}

LinkConnection::LinkConnection(EventLoop& loop, net::Stream stream)
    : loop_(loop), stream_(std::move(stream)), watch_(loop, stream_.fd(), Watch::kRead, [this](uint32_t) {
        const auto self = shared_from_this();
        request_.empty() ? read() : write();
      }) {}

void LinkConnection::send(std::string request, Handlers handlers) {
  const auto self = shared_from_this();
  handlers_ = std::make_shared<const Handlers>(std::move(handlers));
  request_ = std::move(request);
  sent_ = 0;
  deadline_.cancel();
  write();
}

void LinkConnection::write() {
  while (sent_ < request_.size()) {
    const auto progress = stream_.try_write(std::string_view(request_).substr(sent_));
    if (!progress || progress->ended()) return fail();
    write_waits_to_read_ = progress->awaited == POLLIN;
    if (progress->count == 0) {
      if (!deadline_.pending()) deadline_ = Timer(loop_, kSendTime, [this] { fail(); });
      return update_watch();
    }
    sent_ += progress->count;
    deadline_.cancel();
  }
  request_ = std::string();
  update_watch();
}

void LinkConnection::read() {
  std::array<char, 64 << 10> buffer;  // Filled by read. It takes a whole TLS record.
  const auto progress = stream_.try_read(buffer);
  if (!progress || progress->ended() || (progress->count > 0 && !handlers_)) return fail();
  const auto handlers = handlers_;
  for (std::string_view input(buffer.data(), progress->count); handlers && !is_closed_;) {
    const auto step = parser_.next(input);
    if (!step) return fail();
    if (step->kind == http::Parser::Step::need_more) return;
    if (step->kind == http::Parser::Step::head) {
      keeps_alive_ = parser_.head().keeps_alive();
      handlers->on_head(std::move(parser_.head()), parser_.framing());
    } else if (step->kind == http::Parser::Step::body) {
      handlers->on_body(step->piece);
    } else {
      handlers_.reset();
      pause(false);
      deadline_ = Timer(loop_, kLinkIdleTime, [this] { close(); });
      return handlers->on_end(keeps_alive_ && input.empty());
    }
  }
}

void LinkConnection::pause(bool paused) {
  if (std::exchange(is_paused_, paused) != paused) update_watch();
}

void LinkConnection::update_watch() {
  if (!request_.empty()) return watch_.want(write_waits_to_read_ ? Watch::kRead : Watch::kWrite);
  watch_.want(is_paused_ ? 0 : Watch::kRead);
}

void LinkConnection::fail() {
  const auto self = shared_from_this();
  const auto handlers = handlers_;
  close();
  if (handlers) handlers->on_failure(request_.empty());
}

void LinkConnection::close() {
  is_closed_ = true;
  handlers_.reset();
  watch_.cancel();
  deadline_.cancel();
  stream_ = net::Stream(Fd());
}

}  // namespace bulkhead::serve
