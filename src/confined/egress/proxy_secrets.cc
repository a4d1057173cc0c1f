#include "confined/egress/proxy_secrets.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMostCertificates = 64;

}  // namespace

std::vector<Credential> ProxySecrets::credentials_for(const Route& route) const {
  std::vector<Credential> credentials;
  for (const SecretRule& rule : rules_.secrets) {
    if (rule.applies_to(route.host, route.port)) credentials.push_back({&rule, values_.at(rule.name)});
  }
  return credentials;
}

Result<net::TlsServer> ProxySecrets::server_for(const std::string& host) {
  const std::lock_guard lock(mutex_);
  if (const auto made = servers_.find(host); made != servers_.end()) return made->second;
  const net::Identity identity = TRY(net::issue_certificate(authority_, host));
  net::TlsServer server = TRY(net::TlsServer::create(identity.certificate, identity.key));
  if (servers_.size() >= kMostCertificates) servers_.clear();
  servers_.emplace(host, server);
  return server;
}

}  // namespace bulkhead::egress
