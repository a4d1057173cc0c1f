#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "lib/base/result.h"
#include "lib/net/network_settings.h"

struct ssl_ctx_st;

namespace bulkhead::net {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

// The CA store is loaded at the first handshake, so an unused client is cheap. Any thread may use it.
class TlsClient {
 public:
  explicit TlsClient(CaSettings settings) : settings_(std::move(settings)) {}
  Result<TlsContext> context() const;

 private:
  CaSettings settings_;
  mutable std::mutex mutex_;
  mutable TlsContext context_;
};

class TlsServer {
 public:
  // For one connection of a sandbox. PEM text: the certificate, then any intermediates; and its key.
  static Result<TlsServer> create(std::string_view certificates, std::string_view key);

  // For a listener that faces a network: forward secrecy only, and a connection that ends without TLS's
  // closing message is an error. The files are PEM, and an error is a usage fault.
  static Result<TlsServer> load(const std::string& chain_file, const std::string& key_file);

  const TlsContext& context() const { return context_; }

 private:
  friend class SharedKeyTls;

  TlsContext context_;
};

// TLS 1.3 between processes that hold the same key, with no certificates. A handshake succeeds only if each
// end has the key, and has forward secrecy.
class SharedKeyTls {
 public:
  static Result<SharedKeyTls> create(std::string key);

  const TlsServer& server() const { return server_; }
  const TlsContext& client() const { return client_; }

 private:
  TlsServer server_;
  TlsContext client_;
};

// Call it before any other use of OpenSSL. It keeps OpenSSL from reading a configuration file, which could
// load code and which a confined process cannot open.
void initialise_tls();

// "cannot `operation`: OpenSSL's reason". Empties this thread's error queue.
Failure tls_failure(std::string_view operation);

}  // namespace bulkhead::net
