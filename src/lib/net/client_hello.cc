#include "lib/net/client_hello.h"

#include <array>
#include <optional>

#include "lib/net/openssl.h"
#include "lib/net/tls.h"

namespace bulkhead::net {
namespace {

constexpr size_t kHelloLimit = 65536;

// OpenSSL calls this once it has parsed the whole hello, whether or not that holds a name.
int note_server_name(SSL* ssl, int*, void*) {
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  *static_cast<std::optional<std::string>*>(SSL_get_app_data(ssl)) = name != nullptr ? name : "";
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

// This context only parses a hello, so it accepts old versions and leaves the choice to the real server.
SSL_CTX* make_peeking_context() {
  initialise_tls();
  SSL_CTX* context = SSL_CTX_new(TLS_server_method());
  if (context == nullptr) return nullptr;
  SSL_CTX_set_security_level(context, 0);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET);
  SSL_CTX_set_tlsext_servername_callback(context, note_server_name);
  return context;
}

}  // namespace

Result<bool> opens_with_tls(Stream& stream, Deadline deadline) {
  char first = 0;
  const size_t size = TRY(stream.read({&first, 1}, deadline));
  if (size == 0) return fail("the client sent nothing");
  stream.unread({&first, 1});
  return first == SSL3_RT_HANDSHAKE;
}

Result<std::string> peek_server_name(Stream& stream, Deadline deadline) {
  static SSL_CTX* const context = make_peeking_context();
  const Owned<SSL> ssl(SSL_new(context));
  if (!ssl) return tls_failure("set up TLS");
  std::optional<std::string> name;
  SSL_set_app_data(ssl.get(), &name);
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_null()));

  std::string seen;
  std::array<char, 4096> buffer{};
  for (int wanted = SSL_ERROR_WANT_READ; wanted == SSL_ERROR_WANT_READ && seen.size() < kHelloLimit;) {
    const size_t size = TRY(stream.read(buffer, deadline));
    if (size == 0) break;
    seen.append(buffer.data(), size);
    BIO_write(SSL_get_rbio(ssl.get()), buffer.data(), static_cast<int>(size));
    wanted = SSL_get_error(ssl.get(), SSL_accept(ssl.get()));
  }
  stream.unread(seen);
  const Failure stopped = tls_failure("read the TLS hello");
  if (!name) return stopped;
  return *name;
}

}  // namespace bulkhead::net
