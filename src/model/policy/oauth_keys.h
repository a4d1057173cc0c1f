#pragma once

#include <array>
#include <string>
#include <string_view>

#include "model/policy/common_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/narrowing_rules.h"
#include "model/policy/nested_formats.h"
#include "model/policy/oauth_settings.h"

// The keys under `oauth` of an entry. See policy_keys.h.
namespace bulkhead::policy {

inline constexpr auto kOAuthGrants =
    std::to_array<std::string_view>({"authorization_code", "client_credentials", "device_code"});
inline constexpr auto kRedirectHosts = std::to_array<std::string_view>({"127.0.0.1", "localhost"});
inline constexpr auto kSecretMethods =
    std::to_array<std::string_view>({"client_secret_basic", "client_secret_post"});
inline constexpr auto kAssertionAudiences = std::to_array<std::string_view>({"issuer", "endpoint"});

// oauth_checks.cc
std::string redirect_path_complaint(const std::string& path);
std::string oauth_parameter_complaint(const std::string& name);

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
        "The loopback port of the redirect."),
    key("redirect_host", &OAuthClient::redirect_host, Word{kRedirectHosts}, "The host of the redirect.")
        .with({.schema = R"({"default": "127.0.0.1"})"}),
    key("redirect_path", &OAuthClient::redirect_path, Text{redirect_path_complaint},
        "The path of the redirect.")
        .with({.schema = R"({"default": "/callback"})"}),
    key("auth_method", &OAuthClient::auth_method, Word{kSecretMethods}, "How the client's secret is sent."),
    key("key_id", &OAuthClient::key_id, Text{}, "The id under which the issuer knows the private key."),
    key("parameters", &OAuthClient::parameters, Pairs{{oauth_parameter_complaint}},
        "More parameters for the authorization request. An empty value leaves one out."),
    key("assume_pkce", &OAuthClient::assume_pkce, Boolean{},
        "Sign in although the issuer does not say that it checks PKCE.", Lowered{}),
    key("omit_resource", &OAuthClient::omit_resource, Boolean{},
        "Send no resource indicator, for an issuer that refuses one.", Lowered{}),
    key("assertion_audience", &OAuthClient::assertion_audience, Word{kAssertionAudiences},
        "To whom a client assertion is addressed.")
        .with({.schema = R"({"default": "issuer"})"}));

}  // namespace bulkhead::policy
