#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/base/result.h"

namespace bulkhead::net {

// An absolute http or https URL.
struct Url {
  std::string scheme;    // Lower case.
  std::string userinfo;  // Decoded "user:password". No member function prints it.
  std::string host;      // Normal: see lib/net/host_grant.h.
  uint16_t port = 0;     // The scheme's when none was written.
  std::string path;      // As written; "/" when empty.
  std::string query;     // As written, without the "?".
  std::string fragment;

  bool secure() const { return scheme == "https"; }
  std::string authority() const;  // For a Host header: without the scheme's own port.
  std::string origin() const;
  std::string target() const;  // Path and query.
  std::string text() const { return origin() + target(); }
  bool operator==(const Url&) const = default;
};

// Strict RFC 3986. Errors do not quote the text, which may hold a credential.
Result<Url> parse_url(std::string_view text);
Result<Url> resolve_url(const Url& base, std::string_view reference);

std::string percent_encode(std::string_view text);  // All but the unreserved characters.
std::string percent_decode(std::string_view text);  // A malformed escape stays as it is.

// application/x-www-form-urlencoded, for queries and bodies.
using Parameters = std::vector<std::pair<std::string, std::string>>;
std::string encode_parameters(const Parameters& parameters);
Parameters decode_parameters(std::string_view text);

}  // namespace bulkhead::net
