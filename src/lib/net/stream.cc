#include "lib/net/stream.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <string>
#include <tuple>

#include "lib/net/address.h"
#include "lib/net/openssl.h"
#include "lib/net/tls.h"

namespace bulkhead::net {

// A socket whose reads first yield the bytes that were put back. Neither call waits.
struct ReplaySocket {
  Fd fd;
  std::string put_back;
  bool ended = false;

  ssize_t receive(std::span<char> buffer) {
    if (put_back.empty()) {
      const ssize_t size = ::recv(fd.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
      ended = size == 0;
      return size;
    }
    const size_t size = put_back.copy(buffer.data(), buffer.size());
    put_back.erase(0, size);
    return static_cast<ssize_t>(size);
  }

  ssize_t send(std::string_view bytes) const {
    return ::send(fd.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }
};

namespace {

bool should_retry() { return errno == EAGAIN || errno == EINTR; }

int as_int(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

// `done` is what recv or send returned.
Result<Progress> plain_progress(ssize_t done, short awaited, std::string_view operation) {
  if (done >= 0) return Progress{.count = static_cast<size_t>(done)};
  if (should_retry()) return Progress{.awaited = awaited};
  return system_failure(errno, operation);
}

ReplaySocket& socket_of(BIO* bio) { return *static_cast<ReplaySocket*>(BIO_get_data(bio)); }

// OpenSSL's own socket BIO would raise SIGPIPE, and could not replay bytes.
BIO_METHOD* make_socket_method() {
  BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "replay socket");
  BIO_meth_set_read(method, [](BIO* bio, char* data, int size) {
    BIO_clear_retry_flags(bio);
    const ssize_t done = socket_of(bio).receive({data, static_cast<size_t>(size)});
    if (done < 0 && should_retry()) BIO_set_retry_read(bio);
    return static_cast<int>(done);
  });
  BIO_meth_set_write(method, [](BIO* bio, const char* data, int size) {
    BIO_clear_retry_flags(bio);
    const ssize_t done = socket_of(bio).send({data, static_cast<size_t>(size)});
    if (done < 0 && should_retry()) BIO_set_retry_write(bio);
    return static_cast<int>(done);
  });
  BIO_meth_set_ctrl(method, [](BIO* bio, int request, long, void*) -> long {
    return request == BIO_CTRL_FLUSH || (request == BIO_CTRL_EOF && socket_of(bio).ended) ? 1 : 0;
  });
  return method;
}

}  // namespace

struct Stream::State {
  ReplaySocket socket;
  Owned<SSL> tls;
  std::mutex tls_mutex;  // Held for each OpenSSL call, and never while waiting.

  Result<> begin_tls(const TlsContext& context) {
    static const BIO_METHOD* const method = make_socket_method();
    tls.reset(SSL_new(context.get()));
    BIO* bio = tls ? BIO_new(method) : nullptr;
    if (bio == nullptr) return tls_failure("set up TLS");
    BIO_set_data(bio, &socket);
    SSL_set_bio(tls.get(), bio, bio);
    return {};
  }

  // Makes one OpenSSL call. `operation` names it in an error.
  template <typename Call>
  Result<Progress> try_tls(std::string_view operation, Call call) {
    const std::lock_guard lock(tls_mutex);
    ERR_clear_error();
    const int done = call(tls.get());
    if (done > 0) return Progress{.count = static_cast<size_t>(done)};
    switch (SSL_get_error(tls.get(), done)) {
      case SSL_ERROR_ZERO_RETURN:
        return Progress{};
      case SSL_ERROR_WANT_READ:
        return Progress{.awaited = POLLIN};
      case SSL_ERROR_WANT_WRITE:
        return Progress{.awaited = POLLOUT};
      default:
        return tls_failure(operation);
    }
  }

  // Repeats an attempt until it has an outcome. Zero means that the peer has finished.
  template <typename Attempt>
  Result<size_t> repeat(Deadline deadline, Attempt attempt) {
    for (;;) {
      const Progress progress = TRY(attempt());
      if (progress.awaited == 0) return progress.count;
      TRY(wait_ready(socket.fd.get(), progress.awaited, deadline));
    }
  }

  Result<> handshake(Deadline deadline, int (*call)(SSL*)) {
    const size_t done = TRY(repeat(deadline, [&] { return try_tls("complete the TLS handshake", call); }));
    if (done == 0) return fail("the connection was closed during the TLS handshake");
    return {};
  }
};

int milliseconds_until(Deadline deadline) {
  if (deadline == kNoDeadline) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT_MAX));
}

Result<> wait_ready(int fd, short events, Deadline deadline) {
  for (pollfd wanted{fd, events, 0};;) {
    const int ready = ::poll(&wanted, 1, milliseconds_until(deadline));
    if (ready > 0) return {};
    if (ready == 0) return Failure(Error{"the connection timed out", ETIMEDOUT});
    if (errno != EINTR) return fail_errno("wait for a connection");
  }
}

Stream::Stream(Fd socket) : state_(std::make_unique<State>()) { state_->socket.fd = std::move(socket); }
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

Result<> Stream::connect_tls(const TlsClient& client, std::string_view host, Deadline deadline) {
  const TlsContext context = TRY(client.context());
  TRY(state_->begin_tls(context));
  SSL* ssl = state_->tls.get();
  const std::string name(host);
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  const bool named =
      parse_address(host)
          ? X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name.c_str()) == 1
          : SSL_set1_host(ssl, name.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
  if (!named || host.empty()) return tls_failure("set up TLS");

  auto outcome = state_->handshake(deadline, SSL_connect);
  if (const long verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    return fail(
        "the certificate of {} is not trusted: {}. If it comes from a private CA, name that in "
        "SSL_CERT_FILE or NODE_EXTRA_CA_CERTS",
        host, X509_verify_cert_error_string(verdict));
  }
  return outcome;
}

Result<> Stream::begin_tls(const SharedKeyTls& tls) {
  TRY(state_->begin_tls(tls.client()));
  SSL_set_connect_state(state_->tls.get());
  return {};
}

Result<> Stream::expect_tls(const TlsServer& server) {
  TRY(state_->begin_tls(server.context()));
  SSL_set_accept_state(state_->tls.get());
  return {};
}

Result<> Stream::accept_tls(const TlsServer& server, Deadline deadline) {
  TRY(expect_tls(server));
  return state_->handshake(deadline, SSL_accept);
}

Result<Progress> Stream::try_read(std::span<char> buffer) {
  if (!secure()) return plain_progress(state_->socket.receive(buffer), POLLIN, "receive");
  return state_->try_tls("receive",
                         [&](SSL* ssl) { return SSL_read(ssl, buffer.data(), as_int(buffer.size())); });
}

Result<Progress> Stream::try_write(std::string_view bytes) {
  if (!secure()) return plain_progress(state_->socket.send(bytes), POLLOUT, "send");
  return state_->try_tls("send",
                         [&](SSL* ssl) { return SSL_write(ssl, bytes.data(), as_int(bytes.size())); });
}

Result<size_t> Stream::read(std::span<char> buffer, Deadline deadline) {
  return state_->repeat(deadline, [&] { return try_read(buffer); });
}

Result<> Stream::write(std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    const size_t done = TRY(state_->repeat(deadline, [&] { return try_write(bytes); }));
    if (done == 0) return system_failure(EPIPE, "send");
    bytes.remove_prefix(done);
  }
  return {};
}

void Stream::unread(std::string_view bytes) { state_->socket.put_back.insert(0, bytes); }

void Stream::finish_writing(Deadline deadline) {
  if (secure()) {
    // Zero says that our closing message was sent and the peer's has not come, which is enough.
    const auto send_close = [](SSL* ssl) { return SSL_shutdown(ssl) < 0 ? -1 : 1; };
    std::ignore = state_->repeat(deadline, [&] { return state_->try_tls("end TLS", send_close); });
  }
  ::shutdown(fd(), SHUT_WR);
}

void Stream::abort() const { ::shutdown(fd(), SHUT_RDWR); }

bool Stream::is_idle() {
  char byte = 0;
  const auto outcome = read({&byte, 1}, std::chrono::steady_clock::now());
  return !outcome && outcome.error().code == ETIMEDOUT;
}

bool Stream::secure() const { return state_->tls != nullptr; }

int Stream::fd() const { return state_->socket.fd.get(); }

}  // namespace bulkhead::net
