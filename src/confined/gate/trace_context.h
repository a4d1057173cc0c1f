#pragma once

#include <string>

#include "model/mcp/message.h"

namespace bulkhead::gate {

// What a request's `_meta` says of the W3C trace that it is part of. Each is empty if it says nothing.
struct TraceContext {
  std::string trace;
  std::string parent;  // The caller's span.
  std::string span;    // The id for bulkhead's own, if the front of `serve` has told it to the server.
};

TraceContext trace_context_of(const mcp::Message& request);

}  // namespace bulkhead::gate
