#include "host/oauth/code_flow.h"

#include <algorithm>
#include <utility>

#include "host/oauth/registration.h"
#include "host/oauth/token_requests.h"
#include "lib/base/hash.h"

namespace bulkhead::auth {
namespace {

constexpr int64_t kAttemptMilliseconds = int64_t{15} * 60 * 1000;

std::string authorization_url(const RemoteServer& server, net::Url url, const PendingLogin& pending) {
  const Login& login = pending.login;
  net::Parameters parameters = {{"response_type", "code"},
                                {"client_id", login.client.id},
                                {"redirect_uri", pending.redirect_uri},
                                {"state", pending.state},
                                {"code_challenge", to_base64url(sha256(pending.verifier))},
                                {"code_challenge_method", "S256"}};
  for (auto& parameter : requested_access(server, login)) parameters.push_back(std::move(parameter));
  // OpenID Connect ignores offline_access unless the user is asked for consent.
  if (std::ranges::count(login.scopes, "offline_access") > 0 && !server.oauth.parameters.contains("prompt"))
    parameters.emplace_back("prompt", "consent");

  // The endpoint's own query may not choose where the code goes, or what it is for.
  net::Parameters ours = parameters;
  ours.insert(ours.end(), server.oauth.parameters.begin(), server.oauth.parameters.end());
  for (const char* name : {"scope", "resource", "request", "request_uri"})  // The last two: RFC 9101.
    ours.emplace_back(name, "");
  for (auto& given : net::decode_parameters(url.query)) {
    if (std::ranges::count(ours, given.first, &net::Parameters::value_type::first) == 0) {
      parameters.push_back(std::move(given));
    }
  }
  url.query = net::encode_parameters(parameters);
  return browser_text(url);
}

}  // namespace

JsonObject pending_to_json(const PendingLogin& pending) {
  JsonObject login;
  write_login(pending.login, login);
  return {{"login", std::move(login)},
          {"redirect_uri", pending.redirect_uri},
          {"state", pending.state},
          {"verifier", pending.verifier},
          {"sends_issuer", pending.sends_issuer},
          {"expires_at", pending.expires_at}};
}

PendingLogin pending_from_json(const JsonObject& stored) {
  const Json json = stored;
  return {.login = login_from_json(object_member(json, "login")),
          .redirect_uri = string_member(json, "redirect_uri"),
          .state = string_member(json, "state"),
          .verifier = string_member(json, "verifier"),
          .sends_issuer = bool_member(json, "sends_issuer"),
          .expires_at = integer_member(json, "expires_at")};
}

Result<> check_code_flow_is_offered(const RemoteServer& server, const Provider& provider) {
  if (!provider.authorization_endpoint) {
    return cannot_sign_in("{} signs in no users by a redirect. {}", provider.issuer,
                          provider.device_endpoint
                              ? R"(Set oauth.grant = "device_code")"
                              : R"(If you have a client there, set oauth.grant = "client_credentials")");
  }
  if (provider.pkce == Pkce::without_s256)
    return cannot_sign_in("refused {}: it does not offer PKCE with S256, which MCP requires",
                          provider.issuer);
  if (provider.pkce == Pkce::not_stated && !server.oauth.assume_pkce) {
    return cannot_sign_in(
        "refused {}: it does not say that it checks PKCE, which MCP requires. If it does, as Entra and "
        "Cognito "
        "do, set oauth.assume_pkce = true",
        provider.issuer);
  }
  return {};
}

Result<Authorization> begin_authorization(const OAuthHttp& http, const Login& previous,
                                          const std::string& redirect_uri, const Strings& more_scopes) {
  const RemoteServer& server = http.server();
  const std::optional<Challenge> challenge = TRY(challenge_for_login(http, previous));
  const Provider provider = TRY(discover(http, challenge));
  TRY(check_code_flow_is_offered(server, provider));
  Strings scopes = TRY(scopes_for_user(server, provider, challenge, previous, more_scopes));
  Login login = TRY(begin_login(http, provider, previous, std::move(scopes), redirect_uri));
  remember_metadata_url(login, challenge);
  return authorization_for(server, provider, std::move(login), redirect_uri);
}

Result<Authorization> authorization_for(const RemoteServer& server, const Provider& provider, Login login,
                                        const std::string& redirect_uri) {
  TRY(check_code_flow_is_offered(server, provider));
  PendingLogin pending{.login = std::move(login),
                       .redirect_uri = redirect_uri,
                       .state = to_base64url(random_bytes(32)),
                       .verifier = to_base64url(random_bytes(32)),
                       .sends_issuer = provider.sends_issuer,
                       .expires_at = unix_milliseconds() + kAttemptMilliseconds};
  std::string url = authorization_url(server, *provider.authorization_endpoint, pending);
  return Authorization{std::move(url), std::move(pending)};
}

Result<std::optional<std::string>> check_response(const AuthorizationResponse& response,
                                                  const PendingLogin& pending) {
  const std::string& issuer = pending.login.issuer;
  if (pending.state.empty() || !equal_in_constant_time(response.state, pending.state)) return std::nullopt;
  if (response.repeats_parameter) return fail("refused the answer to the login: it repeats a parameter");

  // The issuer is checked first, so that not even an error from another issuer is shown.
  if (!response.issuer && pending.sends_issuer) {
    return fail("refused the answer to the login: it names no issuer, though {} promises to (RFC 9207)",
                issuer);
  }
  if (response.issuer && *response.issuer != issuer) {
    return fail("refused the answer to the login: it comes from \"{}\", not from {} (RFC 9207)",
                visible(*response.issuer, 200), issuer);
  }
  if (response.error || response.code.empty()) {
    return fail("{} did not allow the login: {} {}", issuer, visible(response.error.value_or(""), 100),
                visible(response.error_description, 200));
  }
  return response.code;
}

Result<Login> finish_authorization(const OAuthHttp& http, const PendingLogin& pending,
                                   const AuthorizationResponse& response) {
  const std::optional<std::string> code = TRY(check_response(response, pending));
  if (!code) return fail("refused the answer to the login: it belongs to another attempt");
  if (unix_milliseconds() > pending.expires_at) return fail("the login took too long. Start it again");
  Login login = pending.login;
  net::Parameters grant = {{"grant_type", "authorization_code"},
                           {"code", *code},
                           {"redirect_uri", pending.redirect_uri},
                           {"code_verifier", pending.verifier}};
  TRY(request_tokens(http, login, std::move(grant)));
  return login;
}

}  // namespace bulkhead::auth
