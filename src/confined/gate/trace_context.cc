#include "confined/gate/trace_context.h"

#include <utility>

#include "model/mcp/eras.h"

namespace bulkhead::gate {

TraceContext trace_context_of(const mcp::Message& request) {
  const json::Value meta = request.params()["_meta"];
  // A traceparent is "00-", the trace's id in 32 hex digits, "-", the span's in 16, and its flags.
  const std::string text = meta[mcp::meta_key::kTraceParent].text();
  if (text.size() < 55) return {};
  TraceContext context{text.substr(3, 32), text.substr(36, 16)};
  if (const json::Value callers = meta["bulkhead/parentSpan"]; callers.is_string())
    context.span = std::exchange(context.parent, callers.text().substr(0, 16));
  return context;
}

}  // namespace bulkhead::gate
