#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

#include "lib/base/fd.h"

namespace bulkhead::net {

class SharedKeyTls;
class TlsClient;
class TlsServer;

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();
inline Deadline deadline_in(std::chrono::milliseconds delay) {
  return std::chrono::steady_clock::now() + delay;
}

int milliseconds_until(Deadline deadline);  // As poll takes it.

// Waits for poll events. Fails with ETIMEDOUT.
Result<> wait_ready(int fd, short events, Deadline deadline);

// What one attempt to read or write achieved. With no count and nothing awaited, the peer has finished.
struct Progress {
  size_t count = 0;
  short awaited = 0;  // POLLIN or POLLOUT. TLS may have to write in order to read, and the reverse.

  bool ended() const { return count == 0 && awaited == 0; }
};

// A connection, plain or TLS. The calls that take a deadline block; an event loop uses the others. One thread
// may read while another writes, and any may call abort(). A passed deadline is ETIMEDOUT, after which
// reading may go on. SIGPIPE is never raised.
class Stream {
 public:
  explicit Stream(Fd socket);
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  // The client offers HTTP/1.1 only, and verifies that the peer's certificate is for `host`.
  Result<> connect_tls(const TlsClient& client, std::string_view host, Deadline deadline);
  Result<> accept_tls(const TlsServer& server, Deadline deadline);

  // As accept_tls(), but the handshake takes place during the first reads.
  Result<> expect_tls(const TlsServer& server);

  // The client's side of that. The socket may still be connecting.
  Result<> begin_tls(const SharedKeyTls& tls);

  Result<Progress> try_read(std::span<char> buffer);
  Result<Progress> try_write(std::string_view bytes);

  Result<size_t> read(std::span<char> buffer, Deadline deadline = kNoDeadline);  // Zero at the end.
  Result<> write(std::string_view bytes, Deadline deadline = kNoDeadline);

  // Puts back bytes that were read from a plain stream: read() or a TLS handshake sees them first.
  void unread(std::string_view bytes);

  // Tells the peer that nothing more will come. Gives up on TLS's closing message at the deadline.
  void finish_writing(Deadline deadline = deadline_in(std::chrono::seconds(5)));
  void abort() const;  // Wakes every blocked call.

  // Whether the peer has neither closed nor sent anything: the test before reusing a connection. It may
  // consume a byte, so drop a connection that is not idle.
  bool is_idle();
  bool secure() const;
  int fd() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bulkhead::net
