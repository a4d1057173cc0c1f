#pragma once

#include <vector>

#include "lib/net/url.h"

// Where OAuth metadata may be published, in the order in which the MCP specification says to look.
namespace bulkhead::auth {

std::vector<net::Url> resource_metadata_urls(const net::Url& server);
std::vector<net::Url> issuer_metadata_urls(const net::Url& issuer);

}  // namespace bulkhead::auth
