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
  Strings roles;     // Any of them.
  Strings subjects;  // Any of them.

  // What it gives.
  Strings servers;               // Patterns.
  std::optional<Strings> tools;  // Patterns. Unset gives the whole server.
  bool resources = false;        // Whether it gives these too, where `tools` is set.
  bool prompts = false;
};

enum class Dpop { allow, require };
constexpr auto spellings(Dpop) { return std::to_array<std::string_view>({"allow", "require"}); }

// Which tokens the issuer is asked about.
enum class Introspected { opaque, all };
constexpr auto spellings(Introspected) { return std::to_array<std::string_view>({"opaque", "all"}); }

// [auth.introspection]: RFC 7662.
struct IntrospectionSettings {
  std::string url;  // From the issuer's metadata when empty.
  std::string client_id;
  std::string client_secret_file;
  std::string client_secret_env;
  Introspected tokens = Introspected::opaque;
  uint64_t cache_seconds = 30;
};

// Defaults of the structs below. They are functions because g++ 12 crashes when Boost.PFR counts the members
// of a struct in which a list is initialised with braces.
Strings supported_algorithms();
Strings loopback_redirects();

// [auth.adapter]: signs in clients that cannot register at the issuer, as one public client.
struct AdapterSettings {
  std::string client_id;
  Strings redirect_uris = loopback_redirects();
  Strings add_scopes;
  bool drop_resource = false;
  bool skip_consent = false;
};

// [auth]
struct AuthSettings {
  std::string issuer;      // Empty without [auth].
  Strings issuer_aliases;  // Other values of `iss` that the same issuer writes.
  std::string jwks_url;    // From the issuer's metadata when empty.
  Strings audiences;       // Accepted besides each server's own URL.
  Strings clients;         // Empty accepts any.
  Strings algorithms = supported_algorithms();
  bool require_at_jwt = false;
  std::string user_claim = "sub";
  std::string groups_claim = "groups";
  std::string roles_claim = "roles";
  std::string scope_prefix;
  Strings default_scopes;
  Dpop dpop = Dpop::allow;
  uint64_t clock_skew_seconds = 30;
  uint64_t keys_seconds = 300;
  Strings trusted_proxies;
  std::optional<IntrospectionSettings> introspection;
  std::optional<AdapterSettings> adapter;
  std::vector<AccessRule> access;
};

// Whether keys may be fetched from it: https, or http on loopback.
bool is_safe_key_source(std::string_view url);

}  // namespace bulkhead::policy
