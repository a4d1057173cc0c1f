#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "confined/front/access.h"
#include "confined/front/access_tokens.h"
#include "confined/front/front_process.h"
#include "confined/front/metrics.h"
#include "lib/http/http_server.h"

namespace bulkhead::serve {

struct Issuer;

// Starts to fetch the issuer's keys. Null without [auth]. It takes the configuration's network settings.
Result<std::shared_ptr<Issuer>> connect_issuer(EventLoop& loop, FrontConfiguration& configuration);

struct Authenticated {
  std::shared_ptr<const Identity> identity;
  std::optional<UsedProof> proof;  // Whoever serves the request must accept each key once: see replayed().
};

// Turns a request's credentials into an Identity, and writes the response when they are refused. OAuth
// applies if there is an issuer; else the token file's token is required; else nothing is.
//
// In every call, `server` is the NAME of /mcp/NAME, and empty for the combined endpoint /mcp.
class Authenticator {
 public:
  using Outcome = std::expected<Authenticated, http::Response>;
  using Done = std::function<void(Outcome)>;

  struct Forbidden {
    std::string reason;  // For the journal.
    http::Response response;
  };

  Authenticator(const FrontConfiguration& configuration, Issuer* issuer, Metrics& metrics);
  ~Authenticator();

  // Calls `done` once: before it returns, unless the issuer has to be asked. It keeps no reference to its
  // arguments. Success uses nothing up, so a request may be checked again.
  void check(const http::Head& head, const std::string& peer, const std::string& server, Done done);

  // The same for a route that is no MCP endpoint. A token for any of our resources will do.
  void check_any(const http::Head& head, const std::string& peer, Done done);

  // The same for a token that we redeemed ourselves. It never left us, so it need not be bound to a key.
  void check_token(const std::string& token, const std::string& peer, const std::string& server, Done done);

  // The response to a request whose proof was used before.
  http::Response replayed(const std::string& server);

  // The 403 for a caller who came to `endpoint` and lacks `need` of `server`. The two differ only at /mcp,
  // where an empty `server` means that the caller may use none.
  Forbidden forbid(const Identity& identity, const std::string& endpoint, const std::string& server,
                   const Need& need) const;

  // Whether auth.trusted_proxies covers the address.
  bool is_proxy(const std::string& peer) const;

  // Where a request came from: its peer, or whom a trusted proxy names.
  std::string client_address(const http::Head& head, const std::string& peer) const;

 private:
  class Checks;
  std::unique_ptr<Checks> checks_;
};

}  // namespace bulkhead::serve
