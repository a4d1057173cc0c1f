#pragma once

#include <array>
#include <string_view>

#include "model/policy/common_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/narrowing_rules.h"
#include "model/policy/nested_formats.h"
#include "model/policy/oauth_settings.h"

// The keys under `oauth` of an entry. See policy_keys.h.
namespace bulkhead::policy {

inline constexpr auto kOAuthGrants =
    std::to_array<std::string_view>({"authorization_code", "client_credentials"});

template <>
inline constexpr auto kKeys<OAuthClient> = key_table<OAuthClient>(
    {},
    key("client_id", &OAuthClient::client_id, Text{},
        "A registered client, or the URL of a client metadata document."),
    key("client_secret", &OAuthClient::client_secret, Text{}, "The name of one of the entry's secrets."),
    key("private_key", &OAuthClient::private_key, Text{}, "The name of one of the entry's secrets."),
    key("grant", &OAuthClient::grant, Word{kOAuthGrants}, "The OAuth grant.")
        .with({.schema = R"({"default": "authorization_code"})"}),
    key("issuer", &OAuthClient::issuer, Text{}, "The authorization server."),
    key("resource", &OAuthClient::resource, Text{}, "The resource indicator, if not the server's own."),
    key("scopes", &OAuthClient::scopes, List{}, "The scopes to ask for.", fewer_scopes),
    key("redirect_port", &OAuthClient::redirect_port, Number{1, UINT16_MAX},
        "The loopback port of the redirect."));

}  // namespace bulkhead::policy
