#include "confined/egress/egress_process.h"

#include <utility>

#include "confined/egress/service.h"
#include "lib/net/dial.h"

namespace bulkhead::egress {

void run_egress(EgressSettings settings) {
  Service service(std::move(settings), net::resolve);
  for (;;) service.serve_once();
}

}  // namespace bulkhead::egress
