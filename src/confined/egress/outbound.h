#pragma once

#include "confined/egress/egress_reporter.h"
#include "confined/egress/router.h"
#include "lib/net/dial.h"

namespace bulkhead::egress {

struct Upstream {
  net::Stream stream;
  const net::Url* forward_proxy = nullptr;  // If set, the stream leads there and requests name a whole URL.
};

// The only place where the proxy dials. It reports each outcome. Any thread may use it.
class Outbound {
 public:
  enum class Carrying { bytes, plain_http, verified_tls };

  Outbound(const net::Dialer& dialer, int reservations, Reporter& reporter)
      : dialer_(dialer), reservations_(reservations), reporter_(reporter) {}

  Result<Upstream> connect(const Route& route, Carrying carrying) const;

 private:
  Result<Upstream> open(const Route& route, Carrying carrying, net::Deadline deadline) const;

  const net::Dialer& dialer_;
  int reservations_;
  Reporter& reporter_;
};

}  // namespace bulkhead::egress
