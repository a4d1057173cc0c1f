#pragma once

#include "model/policy/auth_checks.h"
#include "model/policy/auth_settings.h"
#include "model/policy/common_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/nested_formats.h"

// The keys of [auth]. See policy_keys.h.
namespace bulkhead::policy {

template <>
inline constexpr auto kKeys<AccessRule> = key_table<AccessRule>(
    {.description = "One rule; rules add up.", .after = check_auth_access},
    key("scopes", &AccessRule::scopes, List{}, "All are needed."),
    key("groups", &AccessRule::groups, List{}, "Any one is enough."),
    key("roles", &AccessRule::roles, List{}, "Any one is enough."),
    key("subjects", &AccessRule::subjects, List{}, "Any one is enough."),
    key("servers", &AccessRule::servers, List{}, "Patterns.").with({.required = true}),
    key("tools", &AccessRule::tools, List{}, "Patterns; unset gives the whole server."),
    key("resources", &AccessRule::resources, Boolean{}, "With tools: it gives resources too."),
    key("prompts", &AccessRule::prompts, Boolean{}, "With tools: it gives prompts too."));

template <>
inline constexpr auto kKeys<IntrospectionSettings> = key_table<IntrospectionSettings>(
    {.after = check_auth_introspection},
    key("url", &IntrospectionSettings::url, Text{}, "The endpoint; from the issuer's metadata when unset."),
    key("client_id", &IntrospectionSettings::client_id, Text{}, "Who bulkhead is at the issuer.")
        .with({.required = true}),
    key("client_secret_file", &IntrospectionSettings::client_secret_file, Text{},
        "The file with its secret."),
    key("client_secret_env", &IntrospectionSettings::client_secret_env, Text{}, "Or the variable."),
    key("tokens", &IntrospectionSettings::tokens, Choice{}, "Whether the issuer is asked about JWTs too."),
    key("cache_seconds", &IntrospectionSettings::cache_seconds, Number{1, 300},
        "How long an answer is kept."));

template <>
inline constexpr auto kKeys<AdapterSettings> = key_table<AdapterSettings>(
    {.after = check_auth_adapter},
    key("client_id", &AdapterSettings::client_id, Text{},
        "The public client that is registered at the issuer.")
        .with({.required = true}),
    key("redirect_uris", &AdapterSettings::redirect_uris, List{}, "Where a sign-in may return to."),
    key("add_scopes", &AdapterSettings::add_scopes, List{}, "Added to every sign-in."),
    key("drop_resource", &AdapterSettings::drop_resource, Boolean{},
        "Do not tell the issuer which server a token is for."),
    key("skip_consent", &AdapterSettings::skip_consent, Boolean{}, "Do not ask the user before a sign-in."));

template <>
inline constexpr auto kKeys<AuthSettings> = key_table<AuthSettings>(
    {.after = check_auth_settings},
    key("issuer", &AuthSettings::issuer, Text{}, "The authorization server.").with({.required = true}),
    key("issuer_aliases", &AuthSettings::issuer_aliases, List{}, "Other names that it has in its tokens."),
    key("jwks_url", &AuthSettings::jwks_url, Text{}, "Its keys; from its metadata when unset."),
    key("audiences", &AuthSettings::audiences, List{}, "Further accepted audiences."),
    key("clients", &AuthSettings::clients, List{}, "The clients whose tokens are accepted; any when unset."),
    key("algorithms", &AuthSettings::algorithms, List{}, "The accepted signature algorithms."),
    key("require_at_jwt", &AuthSettings::require_at_jwt, Boolean{}, "Accept only JWTs of the type at+jwt."),
    key("user_claim", &AuthSettings::user_claim, Text{}, "The claim that names the user."),
    key("groups_claim", &AuthSettings::groups_claim, Text{}, "The claim that lists groups."),
    key("roles_claim", &AuthSettings::roles_claim, Text{}, "The claim that lists roles."),
    key("scope_prefix", &AuthSettings::scope_prefix, Text{},
        "What clients put before a scope to ask for it."),
    key("default_scopes", &AuthSettings::default_scopes, List{},
        "What clients ask for where no rule names a scope."),
    key("dpop", &AuthSettings::dpop, Choice{}, "Whether DPoP-bound tokens are required."),
    key("clock_skew_seconds", &AuthSettings::clock_skew_seconds, Number{0, 600}, "Tolerance for expiry."),
    key("keys_seconds", &AuthSettings::keys_seconds, Number{1, 86400}, "How long keys are cached."),
    key("trusted_proxies", &AuthSettings::trusted_proxies, List{},
        "The networks whose X-Forwarded-For is believed."),
    key("introspection", &AuthSettings::introspection, Nested{}, "Ask the issuer about tokens."),
    key("adapter", &AuthSettings::adapter, Nested{}, "Sign in clients that cannot register at the issuer."),
    key("access", &AuthSettings::access, TableList<AccessRule>{}, "Who may use what."));

}  // namespace bulkhead::policy
