#include "lib/net/authority.h"

#include <openssl/ec.h>
#include <openssl/x509v3.h>

#include <cstring>
#include <vector>

#include "lib/base/hash.h"
#include "lib/net/address.h"
#include "lib/net/host_grant.h"
#include "lib/net/openssl.h"
#include "lib/net/tls.h"

namespace bulkhead::net {
namespace {

constexpr long kDay = 24L * 60 * 60;

struct Extension {
  int id;
  std::string value;
};

std::string text_of(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<size_t>(size)};
}

bool fill_in(X509* certificate, EVP_PKEY* key, const std::string& name) {
  uint64_t serial = 0;
  std::memcpy(&serial, random_bytes(sizeof(serial)).data(), sizeof(serial));
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), 390 * kDay) != nullptr &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                    reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0) == 1 &&
         X509_set_pubkey(certificate, key) == 1;
}

bool extend(X509* certificate, X509* issuer, std::vector<Extension> extensions) {
  // Python's strict verification refuses a certificate without these two key identifiers.
  extensions.push_back({NID_subject_key_identifier, "hash"});
  extensions.push_back({NID_authority_key_identifier, "keyid:always"});
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

// Self-signed when there is no issuer.
Result<Identity> make_identity(const std::string& name, std::vector<Extension> extensions, X509* issuer,
                               EVP_PKEY* issuer_key) {
  const Owned<EVP_PKEY> key(EVP_EC_gen("P-256"));
  const Owned<X509> certificate(X509_new());
  const Owned<BIO> certificate_text(BIO_new(BIO_s_mem()));
  const Owned<BIO> key_text(BIO_new(BIO_s_mem()));
  if (issuer == nullptr) {
    issuer = certificate.get();
    issuer_key = key.get();
  }
  const bool made =
      key && certificate && certificate_text && key_text && fill_in(certificate.get(), key.get(), name) &&
      X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer)) == 1 &&
      extend(certificate.get(), issuer, std::move(extensions)) &&
      X509_sign(certificate.get(), issuer_key, EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_text.get(), certificate.get()) == 1 &&
      PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!made) return tls_failure("make a certificate");
  return Identity{text_of(certificate_text.get()), text_of(key_text.get())};
}

}  // namespace

Result<Identity> make_authority() {
  initialise_tls();
  return make_identity(
      "bulkhead " + to_hex(random_bytes(8)),
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "critical,keyCertSign"}},
      nullptr, nullptr);
}

Result<Identity> issue_certificate(const Identity& authority, std::string_view host) {
  // The host is about to become part of a line in OpenSSL's configuration syntax.
  if (normal_host(host) != host) return fail("cannot make a certificate for {}", visible(host, 300));
  initialise_tls();
  const Owned<X509> issuer(
      PEM_read_bio_X509(reader_of(authority.certificate).get(), nullptr, nullptr, nullptr));
  const Owned<EVP_PKEY> issuer_key = read_private_key(authority.key);
  if (!issuer || !issuer_key) return tls_failure("read the certificate authority");
  const std::string alternative_name = fmt::format("{}:{}", parse_address(host) ? "IP" : "DNS", host);
  return make_identity(std::string(host.substr(0, ub_common_name)),
                       {{NID_basic_constraints, "critical,CA:FALSE"},
                        {NID_key_usage, "critical,digitalSignature"},
                        {NID_ext_key_usage, "serverAuth"},
                        {NID_subject_alt_name, alternative_name}},
                       issuer.get(), issuer_key.get());
}

}  // namespace bulkhead::net
