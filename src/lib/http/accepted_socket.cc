#include "lib/http/accepted_socket.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <system_error>

namespace bulkhead::http {
namespace {

AcceptedSocket::Moved plain_outcome(ssize_t count) {
  if (count > 0) return {.count = static_cast<size_t>(count)};
  return {.ended = count == 0 || (errno != EAGAIN && errno != EINTR)};
}

bool is_final_tls_error(int error) { return error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE; }

std::string first_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace

TlsIdentity::TlsIdentity(ssl_ctx_st* context) : context_(context, SSL_CTX_free) {}

Result<std::shared_ptr<const TlsIdentity>> TlsIdentity::load(const std::string& chain_file,
                                                             const std::string& key_file) {
  auto identity = std::make_shared<const TlsIdentity>(SSL_CTX_new(TLS_server_method()));
  SSL_CTX* context = identity->context();
  if (context == nullptr) return fail("cannot set up TLS: {}", first_tls_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });  // Never prompt.
  if (SSL_CTX_use_certificate_chain_file(context, chain_file.c_str()) != 1) {
    return fail_usage("cannot read a PEM certificate from {}: {}", chain_file, first_tls_error());
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return fail_usage("cannot use {} as the unencrypted PEM key of {}: {}", key_file, chain_file,
                      first_tls_error());
  }
  return identity;
}

AcceptedSocket::AcceptedSocket(Fd socket, const TlsIdentity* identity)
    : socket_(std::move(socket)),
      tls_(identity != nullptr ? SSL_new(identity->context()) : nullptr, SSL_free) {
  if (identity == nullptr) return;
  if (tls_ && SSL_set_fd(tls_.get(), fd()) == 1) {
    SSL_set_accept_state(tls_.get());
  } else {
    socket_.close();  // Never fall back to plain text.
  }
}

AcceptedSocket::Moved AcceptedSocket::read(std::span<char, kReadSize> buffer) {
  if (!tls_) return plain_outcome(::recv(fd(), buffer.data(), buffer.size(), 0));
  size_t count = 0;
  ERR_clear_error();
  read_waits_to_write_ = false;
  if (SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &count) == 1) return {.count = count};
  const int error = SSL_get_error(tls_.get(), 0);
  read_waits_to_write_ = error == SSL_ERROR_WANT_WRITE;
  return {.ended = is_final_tls_error(error)};
}

AcceptedSocket::Moved AcceptedSocket::write(std::string_view bytes) {
  if (!tls_) return plain_outcome(::send(fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
  size_t count = 0;
  ERR_clear_error();
  if (SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &count) == 1) return {.count = count};
  return {.ended = is_final_tls_error(SSL_get_error(tls_.get(), 0))};
}

void AcceptedSocket::stop_writing() {
  if (tls_) SSL_shutdown(tls_.get());
  ::shutdown(fd(), SHUT_WR);
}

}  // namespace bulkhead::http
