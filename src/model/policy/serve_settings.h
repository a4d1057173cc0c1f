#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"

namespace bulkhead::policy {

// [[auth.access]]. Rules only add: a caller has all that its matching rules give.
struct AccessRule {
  // Whom it matches. Each list that is given must hold.
  Strings scopes;    // All of them.
  Strings groups;    // Any of them.
  Strings subjects;  // Any of them.

  // What it gives.
  Strings servers;               // Patterns.
  std::optional<Strings> tools;  // Patterns. Unset gives the whole server.
  bool resources = false;        // Whether it gives these too, where `tools` is set.
  bool prompts = false;
};

enum class Dpop { allow, require };
constexpr auto spellings(Dpop) { return std::to_array<std::string_view>({"allow", "require"}); }

// Defaults of the structs below. They are functions because g++ 12 crashes when Boost.PFR counts the members
// of a struct in which a list is initialised with braces.
Strings supported_algorithms();
inline Strings every_server() { return {"*"}; }

// [auth]
struct AuthSettings {
  std::string issuer;    // Empty without [auth].
  std::string jwks_url;  // From the issuer's metadata when empty.
  Strings audiences;     // Accepted besides each server's own URL.
  Strings algorithms = supported_algorithms();
  std::string groups_claim = "groups";
  Dpop dpop = Dpop::allow;
  uint64_t clock_skew_seconds = 30;
  uint64_t keys_seconds = 300;
  std::vector<AccessRule> access;
};

// serve.limits
struct ServeLimits {
  uint64_t header = uint64_t{32} << 10;
  uint64_t body = uint64_t{4} << 20;
  uint64_t connections = 4096;
  uint64_t connections_per_address = 1024;
  uint64_t request_seconds = 30;
  uint64_t requests_per_minute = 60000;  // For each user. Zero is no limit.
  uint64_t failures_per_minute = 600;    // For each address.
  uint64_t open_requests = 256;          // For each sandbox.
  uint64_t sandboxes = 256;
  uint64_t sandboxes_per_user = 32;
  uint64_t idle_seconds = 900;
  uint64_t session_seconds = 86400;
  uint64_t state_seconds = 600;
  uint64_t task_seconds = 86400;
  uint64_t drain_seconds = 30;
  uint64_t hops = 8;
};

// [serve], and [auth] with it.
struct ServeSettings {
  std::string listen = "127.0.0.1:8808";
  std::string url;  // The origin that clients use, where that is not the listening address.
  std::string metrics;
  std::string tls_certificate;
  std::string tls_key;
  Strings servers = every_server();  // Patterns.
  Strings hosts;
  Strings origins;
  ServeLimits limits;
  AuthSettings auth;
};

// An http or https URL's scheme, host and port as a browser writes them; nothing if it has more.
std::optional<std::string> plain_origin(std::string_view url);

// Whether keys may be fetched from it: https, or http on loopback.
bool is_safe_key_source(std::string_view url);

}  // namespace bulkhead::policy
