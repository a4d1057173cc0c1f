#pragma once

#include "model/policy/auth_settings.h"
#include "model/policy/common_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/nested_formats.h"

// The keys of [auth]. See policy_keys.h.
namespace bulkhead::policy {

template <>
inline constexpr auto kKeys<AccessRule> = key_table<AccessRule>(
    {.description = "One rule; rules add up.", .after = check_access_rule},
    key("scopes", &AccessRule::scopes, List{}, "All are needed."),
    key("groups", &AccessRule::groups, List{}, "Any one is enough."),
    key("subjects", &AccessRule::subjects, List{}, "Any one is enough."),
    key("servers", &AccessRule::servers, List{}, "Patterns.").with({.required = true}),
    key("tools", &AccessRule::tools, List{}, "Patterns; unset gives the whole server."),
    key("resources", &AccessRule::resources, Boolean{}, "With tools: it gives resources too."),
    key("prompts", &AccessRule::prompts, Boolean{}, "With tools: it gives prompts too."));

template <>
inline constexpr auto kKeys<AuthSettings> = key_table<AuthSettings>(
    {.after = check_auth},
    key("issuer", &AuthSettings::issuer, Text{}, "The authorization server.").with({.required = true}),
    key("jwks_url", &AuthSettings::jwks_url, Text{}, "Its keys; from its metadata when unset."),
    key("audiences", &AuthSettings::audiences, List{}, "Further accepted audiences."),
    key("algorithms", &AuthSettings::algorithms, List{}, "The accepted signature algorithms."),
    key("groups_claim", &AuthSettings::groups_claim, Text{}, "The claim that lists groups."),
    key("dpop", &AuthSettings::dpop, Choice{}, "Whether DPoP-bound tokens are required."),
    key("clock_skew_seconds", &AuthSettings::clock_skew_seconds, Number{0, 600}, "Tolerance for expiry."),
    key("keys_seconds", &AuthSettings::keys_seconds, Number{1, 86400}, "How long keys are cached."),
    key("access", &AuthSettings::access, TableList<AccessRule>{}, "Who may use what."));

}  // namespace bulkhead::policy
