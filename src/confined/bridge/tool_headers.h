#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "lib/http/head.h"
#include "model/events/event.h"
#include "model/mcp/mirrored_headers.h"

namespace bulkhead::remote {

// The revision in a request's _meta. Empty before 2026-07-28.
std::string stated_revision(const mcp::Message& message);

// The headers that revision 2026-07-28 derives from a message. Any thread may use it.
class ToolHeaders {
 public:
  struct Listing {
    std::string answer;  // Without the tools whose x-mcp-header breaks the rules.
    std::vector<Event> dropped;
  };

  Listing learn(const mcp::Message& tools_answer);
  void add_to(http::Headers& headers, const mcp::Message& message) const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::vector<mcp::HeaderParameter>> by_tool_;
};

}  // namespace bulkhead::remote
