#pragma once

#include <cstdint>

#include "lib/http/head.h"
#include "model/mcp/eras.h"

namespace bulkhead::serve {

// The _meta members that carry a request's W3C trace onward, or start one, and count this hop. The request's
// own _meta comes before its HTTP headers. Fails once the request has made `most_hops`.
Result<mcp::Members> next_hop(const mcp::Message& request, const http::Headers& headers, uint64_t most_hops);

}  // namespace bulkhead::serve
