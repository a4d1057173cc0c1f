#pragma once

#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "confined/egress/router.h"
#include "confined/egress/swap.h"
#include "lib/net/authority.h"
#include "lib/net/tls.h"

namespace bulkhead::egress {

// The secrets' real values and the launch's certificate authority. Any thread may use it.
class ProxySecrets {
 public:
  ProxySecrets(const Rules& rules, SecretValues values, net::Identity authority)
      : rules_(rules), values_(std::move(values)), authority_(std::move(authority)) {}

  std::vector<Credential> credentials_for(const Route& route) const;

  // The TLS server that the sandbox talks to in place of `host`. Its certificate is issued on first use.
  Result<net::TlsServer> server_for(const std::string& host);

 private:
  const Rules& rules_;
  SecretValues values_;
  net::Identity authority_;
  std::mutex mutex_;
  std::map<std::string, net::TlsServer> servers_;
};

}  // namespace bulkhead::egress
