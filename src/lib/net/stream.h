#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string_view>

#include "lib/base/fd.h"

namespace bulkhead::net {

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

// A connection, plain or TLS, with blocking calls. One thread may read while another writes, and any may
// call abort(). A passed deadline is ETIMEDOUT, after which reading may go on. SIGPIPE is never raised.
class Stream {
 public:
  explicit Stream(Fd socket);
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  // Both offer HTTP/1.1 only. The client verifies that the peer's certificate is for `host`.
  Result<> connect_tls(const TlsClient& client, std::string_view host, Deadline deadline);
  Result<> accept_tls(const TlsServer& server, Deadline deadline);

  Result<size_t> read(std::span<char> buffer, Deadline deadline = kNoDeadline);  // Zero at the end.
  Result<> write(std::string_view bytes, Deadline deadline = kNoDeadline);

  // Puts back bytes that were read from a plain stream: read() or a TLS handshake sees them first.
  void unread(std::string_view bytes);

  void finish_writing();
  void abort() const;  // Wakes every blocked call.

  // Whether the peer has neither closed nor sent anything: the test before reusing a connection.
  // One that fails it is of no further use.
  bool is_idle();
  bool secure() const;
  int fd() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bulkhead::net
