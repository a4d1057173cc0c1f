#include "confined/gate/client_connection.h"

#include "model/mcp/eras.h"

namespace bulkhead::gate {

void ClientConnection::learn_from(const mcp::Message& request, const mcp::ClientFacts& facts) {
  const bool greets = request.is(mcp::Method::initialize);
  // All users of `serve` share one set of pins, so that none of them gets a first use of their own.
  if (greets || (facts.modern && identity_.empty())) identity_ = user_.empty() ? facts.identity() : "serve";
  if (!greets) return;
  shows_forms_ = facts.can_show_forms();
  port_.accept_batches(request.params()["protocolVersion"].equals(mcp::kBatchVersion));
}

void ClientConnection::finish_handshake(bool batches) {
  finished_handshake_ = true;
  port_.accept_batches(batches);
}

}  // namespace bulkhead::gate
