#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/net/url.h"

namespace bulkhead::serve {

// What is used of the issuer's metadata (RFC 8414). An endpoint that is missing, or not safe, is unset.
struct IssuerEndpoints {
  std::optional<net::Url> keys;
  std::optional<net::Url> authorization;
  std::optional<net::Url> token;
  std::optional<net::Url> introspection;
  bool sends_iss = false;  // RFC 9207.
};

// Fails unless the document is that of `issuer`.
Result<IssuerEndpoints> read_issuer_endpoints(std::string text, std::string_view issuer);

}  // namespace bulkhead::serve
