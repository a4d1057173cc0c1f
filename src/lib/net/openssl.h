#pragma once

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <memory>
#include <string_view>

// Ownership of OpenSSL's objects. Slow to compile: include it from source files only.
namespace bulkhead::net {

struct OpenSslFree {
  void operator()(BIO* object) const { BIO_free(object); }
  void operator()(EVP_PKEY* object) const { EVP_PKEY_free(object); }
  void operator()(SSL* object) const { SSL_free(object); }
  void operator()(X509* object) const { X509_free(object); }
  void operator()(X509_EXTENSION* object) const { X509_EXTENSION_free(object); }
};

template <typename T>
using Owned = std::unique_ptr<T, OpenSslFree>;

inline Owned<BIO> reader_of(std::string_view bytes) {
  return Owned<BIO>(BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

inline Owned<EVP_PKEY> read_private_key(std::string_view pem) {
  char no_passphrase = '\0';  // Or else OpenSSL would prompt for one.
  return Owned<EVP_PKEY>(PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, nullptr, &no_passphrase));
}

}  // namespace bulkhead::net
