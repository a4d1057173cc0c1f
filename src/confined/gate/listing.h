#pragma once

#include <functional>
#include <string>
#include <vector>

#include "confined/gate/own_requests.h"

namespace bulkhead::gate {

// Every page of a server's tools or prompts.
struct Listing {
  std::vector<mcp::Message> pages;
  std::vector<json::Value> definitions;  // Into `pages`.
};

// `kind` is tool or prompt; `meta` is mcp::meta_like the request that needs the listing.
void fetch_listing(OwnRequests& server, DefinitionKind kind, const std::string& meta,
                   std::function<void(Result<Listing>)> on_listing);

}  // namespace bulkhead::gate
