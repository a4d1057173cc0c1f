#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/net/url.h"
#include "model/oauth/oauth_records.h"

// The messages between a remote entry's confined bridge and its keeper, which holds the stored login. Before
// it is confined, the bridge sends a BridgeHello and gets a Result<BridgeTarget>. From then on it sends a
// TokenQuestion and gets a Result<Access>, any number of times.
namespace bulkhead::remote {

struct BridgeHello {
  Fd process;  // The bridge's own pidfd, by which the keeper kills it if it sends a malformed message.

  bool within_bounds() const { return static_cast<bool>(process); }
};

// The server, as far as the bridge needs to know it. It lacks the OAuth client's secret and private key.
struct BridgeTarget {
  std::string name;
  net::Url url;
  http::Headers headers;
  bool has_fixed_scopes = false;  // The policy sets oauth.scopes.
  Strings secrets;                // To be removed from whatever the server sends.
};

struct TokenQuestion {
  std::string refused;                       // The token that the server turned down, if any.
  std::optional<auth::Challenge> challenge;  // What the server said then.
};

struct Access {
  std::string token;     // Empty if only `bulkhead login` can get one.
  int64_t renew_at = 0;  // When to ask again, in Unix milliseconds. Zero is never.
  std::string obstacle;  // Why not even `bulkhead login` can get one, if that is known.
};

}  // namespace bulkhead::remote
