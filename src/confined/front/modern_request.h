#pragma once

#include <map>
#include <string>
#include <vector>

#include "confined/front/refusal.h"
#include "lib/http/head.h"
#include "model/mcp/mirrored_headers.h"

// What revision 2026-07-28 demands of a request over HTTP.
namespace bulkhead::serve {

bool is_modern(const mcp::Message& message, const http::Headers& headers);

// Its _meta, its version, and that the headers say what the body does.
Checked<> check_modern_request(const mcp::Message& request, const http::Headers& headers);

// The HTTP status that goes with an answer.
int modern_status(const mcp::Message& answer);

// Learns from listings which arguments must be repeated in Mcp-Param headers.
class MirroredArguments {
 public:
  void learn(json::Value tools);
  Checked<> check(const mcp::Message& call, const http::Headers& headers) const;

 private:
  std::map<std::string, std::vector<mcp::HeaderParameter>> by_tool_;
};

}  // namespace bulkhead::serve
