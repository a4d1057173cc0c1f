#include "confined/front/trace.h"

#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kLongestTraceState = 512;
// For the gate, which exports its span as a child of the caller's.
constexpr std::string_view kParentSpan = "bulkhead/parentSpan";

bool is_lower_hex(std::string_view text, size_t size) {
  return text.size() == size && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_trace_parent(const std::vector<std::string_view>& parts) {
  const auto is_id = [](std::string_view text, size_t size) {
    return is_lower_hex(text, size) && text.find_first_not_of('0') != std::string_view::npos;
  };
  return parts.size() >= 4 && is_lower_hex(parts[0], 2) && parts[0] != "ff" &&
         (parts[0] != "00" || parts.size() == 4) && is_id(parts[1], 32) && is_id(parts[2], 16) &&
         is_lower_hex(parts[3], 2);
}

}  // namespace

Result<mcp::Members> next_hop(const mcp::Message& request, const http::Headers& headers, uint64_t most_hops) {
  namespace key = mcp::meta_key;
  const json::Value meta = request.params()["_meta"];
  // A negative count reads as a huge one.
  const auto hops = static_cast<uint64_t>(meta[key::kHops] ? meta[key::kHops].integer().value_or(-1) : 0);
  if (hops >= most_hops)
    return fail("the request has passed through {} gates or more, so it may be in a loop", most_hops);

  const bool in_body = meta[key::kTraceParent].is_string();
  const std::string parent =
      in_body ? meta[key::kTraceParent].text() : std::string(headers.get(key::kTraceParent));
  const auto parts = split(parent, '-');
  const bool continues = is_trace_parent(parts);
  const std::string fresh = to_hex(random_bytes(24));
  const std::string_view trace = continues ? parts[1] : std::string_view(fresh).substr(16);
  mcp::Members members = {
      {key::kTraceParent, fmt::format("\"00-{}-{:.16}-{}\"", trace, fresh, continues ? parts[3] : "00")},
      {key::kHops, std::to_string(hops + 1)},
      {kParentSpan, json_quote(continues ? parts[2] : "")}};
  const std::string_view state = headers.get(key::kTraceState);
  if (continues && !in_body && !state.empty() && state.size() <= kLongestTraceState) {
    members.emplace_back(key::kTraceState, json_quote(state));
  }
  return members;
}

}  // namespace bulkhead::serve
