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

// A default of the struct below. It is a function because g++ 12 crashes when Boost.PFR counts the members
// of a struct in which a list is initialised with braces.
Strings supported_algorithms();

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

// Whether keys may be fetched from it: https, or http on loopback.
bool is_safe_key_source(std::string_view url);

}  // namespace bulkhead::policy
