#include "host/oauth/token_requests.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "host/oauth/assertion.h"
#include "host/oauth/registration.h"
#include "lib/base/hash.h"
#include "model/oauth/conceal.h"

namespace bulkhead::auth {
namespace {

constexpr int64_t kLongestLifeSeconds = int64_t{10} * 366 * 24 * 3600;
constexpr int64_t kRenewalLeadMilliseconds = 60'000;

// Errors that say nothing against the grant: this launch may just have the wrong client secret. After those
// of RFC 6749 come GitHub's and Slack's.
constexpr auto kClientErrors = std::to_array<std::string_view>(
    {"invalid_client", "unauthorized_client", "incorrect_client_credentials", "bad_client_secret"});
constexpr auto kPassingErrors = std::to_array<std::string_view>(
    {"temporarily_unavailable", "server_error", "ratelimited", "internal_error", "service_unavailable"});

void set_lifetime(Login& login, int64_t seconds, int64_t asked_at) {
  const int64_t life = std::clamp<int64_t>(seconds, 0, kLongestLifeSeconds) * 1000;
  login.expires_at = life == 0 ? 0 : asked_at + life;
  login.renew_at = login.expires_at - std::min(kRenewalLeadMilliseconds, life / 4);
}

TokenError token_refusal(const Login& login, const FetchReply& answer) {
  TokenError error(Error{fmt::format("{} gave no token: {}", login.issuer, describe(answer))});
  error.oauth_error = answer.error.code;
  error.retry_seconds = answer.retry_seconds;
  error.is_outage = answer.status >= 500 || answer.status == 429 ||
                    std::ranges::count(kPassingErrors, error.oauth_error) > 0;
  const bool blames_client = std::ranges::count(kClientErrors, error.oauth_error) > 0;
  // A few servers report OAuth errors with status 200, and Auth0 a revoked grant with 403.
  const bool refused = answer.status == 400 || answer.status == 401 || answer.succeeded() ||
                       error.oauth_error == "invalid_grant";
  error.grant_rejected = refused && !blames_client && !error.is_outage;
  if (blames_client && login.client.secret.empty() && login.client.method == "client_secret_basic")
    error.message += R"(. If the secret is right, try oauth.auth_method = "client_secret_post")";
  return error;
}

// Slack calls a bearer token "user", after whom it acts for.
bool is_bearer_type(std::string_view type) {
  return type.empty() || equal_ignoring_case(type, "Bearer") || type == "user";
}

void add_resource(const RemoteServer& server, const Login& login, net::Parameters& parameters) {
  if (!server.oauth.omit_resource) parameters.emplace_back("resource", login.resource);
}

}  // namespace

Result<std::optional<Challenge>> challenge_for_login(const OAuthHttp& http, const Login& previous) {
  const RemoteServer& server = http.server();
  if (server.headers.find("Authorization")) {
    return fail_usage("{} sends an Authorization header of its own. Remove it from the policy to use a login",
                      server.name);
  }
  if (!server.url.secure() && !net::is_loopback_host(server.url.host)) {
    return fail_usage("refused to log in to {}: a token is only ever sent over HTTPS, or on loopback",
                      server.name);
  }
  const std::optional<Challenge> challenge = TRY(http.request_challenge());
  return challenge ? challenge : previous.wanted;
}

void remember_metadata_url(Login& login, const std::optional<Challenge>& challenge) {
  if (challenge) login.wanted = Challenge{.resource_metadata = challenge->resource_metadata};
}

Result<FetchReply> post_as_client(const OAuthHttp& http, const Login& login, const std::string& endpoint,
                                  net::Parameters form, DocumentKind wanted) {
  const ClientIdentity& client = login.client;
  const std::string& secret = client.secret.empty() ? http.server().client_secret : client.secret;
  http::Headers headers{{{"Content-Type", "application/x-www-form-urlencoded"}}};
  const std::string basic = to_base64(net::percent_encode(client.id) + ":" + net::percent_encode(secret));
  if (client.method == "client_secret_basic") {
    headers.add("Authorization", "Basic " + basic);
  } else {
    form.emplace_back("client_id", client.id);
  }
  if (client.method == "client_secret_post") form.emplace_back("client_secret", secret);
  if (client.method == "private_key_jwt") {
    // Either audience names only the party that receives the assertion, so that it is good nowhere else.
    const policy::OAuthClient& oauth = http.server().oauth;
    const std::string& audience = oauth.assertion_audience == "endpoint" ? endpoint : login.issuer;
    const std::string assertion =
        TRY(client_assertion(http.server().private_key, {client.id, audience, oauth.key_id}));
    form.emplace_back("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form.emplace_back("client_assertion", assertion);
  }
  const net::Url url = TRY(net::parse_url(endpoint));
  FetchReply answer = TRY(http.post(url, headers, net::encode_parameters(form), wanted));

  // Some servers quote what they refuse, and their words go on to the journal and the model.
  Strings credentials = {basic, secret, net::percent_encode(secret)};
  for (const auto& [name, value] : form) {
    if (name.ends_with("token") || name.starts_with("code") || name == "device_code" ||
        name == "client_assertion")
      credentials.insert(credentials.end(), {value, net::percent_encode(value)});
  }
  conceal(answer.error.code, credentials);
  conceal(answer.error.description, credentials);
  return answer;
}

net::Parameters requested_access(const RemoteServer& server, const Login& login) {
  net::Parameters parameters;
  add_resource(server, login, parameters);
  if (!login.scopes.empty()) parameters.emplace_back("scope", join(login.scopes, " "));
  for (const auto& [name, value] : server.oauth.parameters) {
    if (!value.empty()) parameters.emplace_back(name, value);
  }
  return parameters;
}

Result<Strings> choose_scopes(const RemoteServer& server, const Provider& provider,
                              const std::optional<Challenge>& challenge, const Login& previous) {
  if (!server.oauth.scopes.empty()) return server.oauth.scopes;
  Strings scopes = challenge ? challenge->scopes : Strings();
  if (previous.wanted) scopes = merge_scopes(scopes, previous.wanted->scopes);
  if (previous.issuer == provider.issuer) scopes = merge_scopes(previous.scopes, scopes);
  if (scopes.empty()) scopes = provider.resource_scopes;
  if (!server.oauth.omit_resource) return scopes;

  // The scopes alone now say which API the token is for, so the server may name only those under its own
  // address. Even `openid` will not do: for that alone, Entra issues a token to Microsoft Graph.
  const std::string asked = visible(join(scopes, " "), 200);
  const std::string own = server.url.origin() + "/";
  std::erase_if(scopes, [&](const std::string& scope) { return !scope.starts_with(own); });
  if (!scopes.empty()) return scopes;
  return cannot_sign_in(
      "with oauth.omit_resource, only the scopes say which API a token is for, and {} asks for \"{}\". Set "
      "oauth.scopes to those that belong to this server",
      server.name, asked);
}

Result<Strings> scopes_for_user(const RemoteServer& server, const Provider& provider,
                                const std::optional<Challenge>& challenge, const Login& previous,
                                const Strings& more) {
  const Strings chosen = TRY(choose_scopes(server, provider, challenge, previous));
  const Strings scopes = merge_scopes(chosen, more);
  // If offline_access were the only scope, it would displace the server's default scopes.
  return provider.offers_offline_access && !scopes.empty() ? merge_scopes(scopes, {"offline_access"})
                                                           : scopes;
}

std::expected<void, TokenError> request_tokens(const OAuthHttp& http, Login& login, net::Parameters grant) {
  add_resource(http.server(), login, grant);
  const int64_t asked_at = unix_milliseconds();
  const auto answer =
      post_as_client(http, login, login.token_endpoint, std::move(grant), DocumentKind::tokens);
  if (!answer) {
    TokenError error(answer.error());
    error.is_outage = error.fault != Fault::usage;
    return std::unexpected(std::move(error));
  }
  const Tokens tokens = answer->document_as<Tokens>().value_or(Tokens{});
  if (tokens.access_token.empty()) return std::unexpected(token_refusal(login, *answer));
  if (!is_bearer_type(tokens.type)) {
    return fail("{} gave a token of type \"{}\", and bulkhead uses only Bearer tokens", login.issuer,
                visible(tokens.type, 40));
  }
  if (!http::is_field_value(tokens.access_token))
    return fail("{} gave a token that no HTTP header can carry", login.issuer);

  login.access_token = tokens.access_token;
  if (!tokens.refresh_token.empty()) login.refresh_token = tokens.refresh_token;
  set_lifetime(login, tokens.lifetime_seconds, asked_at);
  return {};
}

Result<Login> log_in_as_client(const OAuthHttp& http, const std::optional<Challenge>& challenge,
                               const Login& previous, const Strings& more_scopes) {
  const RemoteServer& server = http.server();
  if (server.oauth.client_id.empty() || (server.client_secret.empty() && server.private_key.empty())) {
    return fail_usage(
        "the client_credentials grant of {} needs oauth.client_id, and oauth.client_secret or "
        "oauth.private_key",
        server.name);
  }
  const Provider provider = TRY(discover(http, challenge));
  const Strings chosen = TRY(choose_scopes(server, provider, challenge, previous));
  Login login = TRY(begin_login(http, provider, previous, merge_scopes(chosen, more_scopes), ""));
  net::Parameters grant = requested_access(server, login);
  // request_tokens() adds the resource.
  std::erase_if(grant, [](const auto& parameter) { return parameter.first == "resource"; });
  grant.emplace_back("grant_type", "client_credentials");
  TRY(request_tokens(http, login, std::move(grant)));
  return login;
}

Result<> revoke_tokens(const OAuthHttp& http, const Login& login) {
  if (login.revocation_endpoint.empty()) return fail("{} offers no revocation", login.issuer);
  const auto revoke = [&](const std::string& token, const char* kind) {
    return post_as_client(http, login, login.revocation_endpoint,
                          {{"token", token}, {"token_type_hint", kind}}, DocumentKind::none);
  };
  const bool has_both = !login.refresh_token.empty();
  const FetchReply answer = TRY(has_both ? revoke(login.refresh_token, "refresh_token")
                                         : revoke(login.access_token, "access_token"));
  // A server need not end the access token with the refresh token, nor revoke one at all (RFC 7009, section
  // 2).
  if (has_both) std::ignore = revoke(login.access_token, "access_token");
  if (answer.status / 100 != 2) return fail("{} answered with {}", login.issuer, describe(answer));
  return {};
}

}  // namespace bulkhead::auth
