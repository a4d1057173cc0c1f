#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "lib/base/fd.h"

struct ssl_ctx_st;
struct ssl_st;

namespace bulkhead::http {

// A certificate chain and its key, for TLS 1.2 and later.
class TlsIdentity {
 public:
  static Result<std::shared_ptr<const TlsIdentity>> load(const std::string& chain_file,
                                                         const std::string& key_file);

  explicit TlsIdentity(ssl_ctx_st* context);
  ssl_ctx_st* context() const { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// The server's end of a connection, plain or TLS. It never waits.
class AcceptedSocket {
 public:
  // A buffer this large takes a whole TLS record, so nothing is left where epoll cannot see it.
  static constexpr size_t kReadSize = 64 << 10;

  struct Moved {
    size_t count = 0;
    bool ended = false;
  };

  AcceptedSocket(Fd socket, const TlsIdentity* identity);

  Moved read(std::span<char, kReadSize> buffer);
  Moved write(std::string_view bytes);
  void stop_writing();

  int fd() const { return socket_.get(); }
  bool read_waits_to_write() const { return read_waits_to_write_; }

 private:
  Fd socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  bool read_waits_to_write_ = false;
};

}  // namespace bulkhead::http
