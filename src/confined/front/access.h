#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/mcp/message.h"
#include "model/policy/serve_settings.h"

namespace bulkhead::serve {

// Who a token says the caller is.
struct Identity {
  std::string user;  // Unique across issuers: the key to sandboxes, homes and flow state.
  std::string subject;
  Strings audiences;
  Strings scopes;
  Strings groups;
  int64_t expires = INT64_MAX;  // Unix seconds, with the allowed skew.
  std::string bound_key;        // The thumbprint of a DPoP key.
};

// What a message asks of a server.
struct Need {
  enum class Kind { server, tool, resources, prompts, everything } kind = Kind::server;
  std::string tool;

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

  bool allows(const Need& need) const;
};

// Without an issuer there is one user, who may use everything. With one and no rules, the scope "mcp:NAME"
// gives the server NAME.
Permit permit_for(const policy::AuthSettings& auth, const Identity& identity, std::string_view server);

// The scopes to ask the issuer for: those of the first rule that would meet the need. `identity` may be null.
Strings scopes_for(const policy::AuthSettings& auth, const Identity* identity, std::string_view server,
                   const Need& need);

bool matches_any(const Strings& patterns, std::string_view name);
bool holds(const Strings& values, std::string_view value);

}  // namespace bulkhead::serve
