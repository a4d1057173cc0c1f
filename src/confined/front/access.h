#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "model/mcp/message.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::serve {

// Who a token says the caller is.
struct Identity {
  std::string user;     // Unique across issuers: the key to sandboxes, homes and flow state.
  std::string subject;  // The claim that auth.user_claim names.
  Strings audiences;
  Strings scopes;  // Without auth.scope_prefix.
  Strings groups;
  int64_t expires = INT64_MAX;  // Unix seconds, with the allowed skew.
  std::string bound_key;        // The thumbprint of a DPoP key.
  Strings roles;
  std::string client;            // The OAuth client that the token was issued to, if it says.
  bool groups_withheld = false;  // The issuer left the groups out because there are too many.
};

// What a message asks of a server.
struct Need {
  enum class Kind { server, tool, resources, prompts, everything } kind = Kind::server;
  std::string tool;
  std::string server;  // At /mcp, the entry that the message is for. Empty elsewhere.

  std::string describe() const;
};

Need need_of(const mcp::Message& message);

// What one identity may use of one server.
struct Permit {
  bool server = false;
  bool everything = false;
  bool resources = false;
  bool prompts = false;
  Strings tools;  // Patterns.

  // Set only at /mcp, where `server` says that the caller may use some entry, and all else is false.
  std::function<Permit(std::string_view server)> of_server;

  bool allows(const Need& need) const;
};

// Without an issuer there is one user, who may use everything. With one and no rules, the scope "mcp:NAME"
// gives the server NAME. An empty `server` is /mcp, whose Permit refers to `auth`.
Permit permit_for(const policy::AuthSettings& auth, const Identity& identity, std::string_view server);

// The scopes to ask the issuer for: those of the first rule that would meet the need. `identity` may be null.
Strings scopes_for(const policy::AuthSettings& auth, const Identity* identity, std::string_view server,
                   const Need& need);

// A scope as tokens and rules are compared, and as a client must ask for it: see auth.scope_prefix.
std::string bare_scope(const policy::AuthSettings& auth, std::string_view scope);
std::string requested_scope(const policy::AuthSettings& auth, std::string_view scope);

bool matches_any(const Strings& patterns, std::string_view name);
bool holds(const Strings& values, std::string_view value);

}  // namespace bulkhead::serve
