#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "confined/egress/router.h"
#include "confined/egress/swap.h"
#include "host/secrets/credentials.h"
#include "lib/net/authority.h"
#include "lib/net/tls.h"

namespace bulkhead::egress {

// The real values and the launch's certificate authority. Any thread may use it.
class Vault {
 public:
  Vault(const Rules& rules, secrets::Values values, net::Identity authority)
      : rules_(rules), values_(std::move(values)), authority_(std::move(authority)) {}

  std::vector<Credential> credentials_for(const Route& route) const;

  // What poses as `host` to the sandbox. Made at first need.
  Result<net::TlsServer> server_for(const std::string& host);

 private:
  const Rules& rules_;
  secrets::Values values_;
  net::Identity authority_;
  std::mutex mutex_;
  std::map<std::string, net::TlsServer> servers_;
};

}  // namespace bulkhead::egress
