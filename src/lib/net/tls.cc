#include "lib/net/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <system_error>

#include "lib/net/openssl.h"

namespace bulkhead::net {
namespace {

constexpr std::string_view kProtocols = "\x08http/1.1";

const unsigned char* protocol_list() { return reinterpret_cast<const unsigned char*>(kProtocols.data()); }

Result<TlsContext> make_context(const SSL_METHOD* method) {
  initialise_tls();
  TlsContext context(SSL_CTX_new(method), SSL_CTX_free);
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1)
    return tls_failure("set up TLS");
  // Many servers close without close_notify. HTTP's own framing shows whether a message was cut short.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  return context;
}

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned offered_size, void*) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size, protocol_list(),
                                            static_cast<unsigned>(kProtocols.size()), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

std::string first_tls_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

// OpenSSL decodes a certificate's extensions at its first use, and other threads then read them without a
// lock. ThreadSanitizer cannot see the atomic flag that orders the two, so decode them before any sharing.
void decode_extensions(X509_STORE* store) {
  const STACK_OF(X509_OBJECT)* objects = X509_STORE_get0_objects(store);
  for (int at = 0; at < sk_X509_OBJECT_num(objects); ++at) {
    if (X509* certificate = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, at)))
      X509_check_purpose(certificate, -1, 0);
  }
}

unsigned copy_shared_key(SSL* connection, unsigned char* into, unsigned room) {
  const auto& key = *static_cast<const std::string*>(SSL_CTX_get_app_data(SSL_get_SSL_CTX(connection)));
  return key.size() > room ? 0 : static_cast<unsigned>(key.copy(reinterpret_cast<char*>(into), room));
}

Result<TlsContext> make_shared_key_context(const SSL_METHOD* method, std::string key) {
  const auto kept = std::make_shared<std::string>(std::move(key));
  TlsContext context(SSL_CTX_new(method), [kept](SSL_CTX* freed) { SSL_CTX_free(freed); });
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_set_app_data(context.get(), kept.get()) != 1)
    return tls_failure("set up TLS");
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                      SSL_MODE_RELEASE_BUFFERS);
  return context;
}

}  // namespace

Result<SharedKeyTls> SharedKeyTls::create(std::string key) {
  SharedKeyTls tls;
  tls.server_.context_ = TRY(make_shared_key_context(TLS_server_method(), key));
  tls.client_ = TRY(make_shared_key_context(TLS_client_method(), std::move(key)));
  // The server has no certificate, and the client trusts none, so no handshake can succeed but by the key.
  SSL_CTX_set_verify(tls.client_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_server_callback(tls.server_.context_.get(),
                                  [](SSL* connection, const char*, unsigned char* into, unsigned room) {
                                    return copy_shared_key(connection, into, room);
                                  });
  SSL_CTX_set_psk_client_callback(
      tls.client_.get(),
      [](SSL* connection, const char*, char* name, unsigned name_room, unsigned char* into, unsigned room) {
        name[std::string_view("bulkhead").copy(name, name_room - 1)] = '\0';
        return copy_shared_key(connection, into, room);
      });
  return tls;
}

void initialise_tls() { OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr); }

Failure tls_failure(std::string_view operation) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return fail("cannot {}: {}", operation, reason != nullptr ? reason : "the connection was closed");
}

Result<TlsContext> TlsClient::context() const {
  const std::lock_guard lock(mutex_);
  if (context_) return context_;
  TlsContext context = TRY(make_context(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_alpn_protos(context.get(), protocol_list(), static_cast<unsigned>(kProtocols.size()));
  // A file that cannot be read only makes fewer hosts trusted.
  for (const auto& file : settings_.files) SSL_CTX_load_verify_file(context.get(), file.c_str());
  for (const auto& folder : settings_.folders) SSL_CTX_load_verify_dir(context.get(), folder.c_str());
  decode_extensions(SSL_CTX_get_cert_store(context.get()));
  ERR_clear_error();
  context_ = context;
  return context;
}

Result<TlsServer> TlsServer::create(std::string_view certificates, std::string_view key) {
  TlsServer server;
  server.context_ = TRY(make_context(TLS_server_method()));
  SSL_CTX* context = server.context_.get();
  SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);

  const Owned<BIO> chain = reader_of(certificates);
  const auto next_certificate = [&] {
    return Owned<X509>(PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr));
  };
  const Owned<X509> leaf = next_certificate();
  if (!leaf || SSL_CTX_use_certificate(context, leaf.get()) != 1) return tls_failure("read the certificate");
  while (const Owned<X509> issuer = next_certificate()) {
    if (SSL_CTX_add1_chain_cert(context, issuer.get()) != 1) return tls_failure("read the certificate chain");
  }
  ERR_clear_error();

  const Owned<EVP_PKEY> private_key = read_private_key(key);
  if (!private_key || SSL_CTX_use_PrivateKey(context, private_key.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return tls_failure("use the certificate's key");
  return server;
}

// Without initialise_tls(): this runs before confinement, and the system's OpenSSL configuration applies.
Result<TlsServer> TlsServer::load(const std::string& chain_file, const std::string& key_file) {
  TlsServer server;
  server.context_ = TlsContext(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = server.context_.get();
  if (context == nullptr) return fail("cannot set up TLS: {}", first_tls_error());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  // A write is retried from a buffer that may have grown meanwhile, and most connections are idle.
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
  return server;
}

}  // namespace bulkhead::net
