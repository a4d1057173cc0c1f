#include "host/oauth/token_requests.h"

#include <algorithm>

#include "host/oauth/assertion.h"
#include "lib/base/hash.h"

namespace bulkhead::auth {
namespace {

constexpr int64_t kLongestLifeSeconds = int64_t{10} * 366 * 24 * 3600;
constexpr int64_t kRenewalLeadMilliseconds = 60'000;

bool takes_method(const Provider& provider, std::string_view method) {
  return provider.client_methods.empty() || std::ranges::count(provider.client_methods, method) > 0;
}

std::string method_with_secret(const Provider& provider) {
  if (takes_method(provider, "client_secret_basic")) return "client_secret_basic";
  return takes_method(provider, "client_secret_post") ? "client_secret_post" : "none";
}

Result<ClientIdentity> register_client(const Web& web, const Provider& provider, const Strings& scopes,
                                       const std::string& redirect_uri) {
  if (!provider.registration_endpoint) {
    return fail(
        "{} does not register clients by itself. Register bulkhead there with the redirect URI "
        "http://127.0.0.1:PORT/callback, then set oauth.client_id and oauth.redirect_port for {}{}",
        provider.issuer, web.site().name,
        provider.takes_metadata_documents
            ? "; or set oauth.client_id to the URL of a client metadata document"
            : "");
  }
  const std::string asked = takes_method(provider, "none") ? "none" : method_with_secret(provider);
  JsonObject request{{"client_name", "bulkhead"},
                     {"application_type", "native"},
                     {"redirect_uris", to_json_array({redirect_uri})},
                     {"grant_types", to_json_array({"authorization_code", "refresh_token"})},
                     {"response_types", to_json_array({"code"})},
                     {"token_endpoint_auth_method", asked}};
  if (!scopes.empty()) request["scope"] = join(scopes, " ");
  const http::Headers headers{{{"Content-Type", "application/json"}}};
  WebAnswer answer = TRY(web.post(*provider.registration_endpoint, headers, to_json(request)));
  // Some servers grant only the scopes that were registered; others will not register a resource's scopes.
  if (answer.status == 400 && request.erase("scope") > 0) {
    answer = TRY(web.post(*provider.registration_endpoint, headers, to_json(request)));
  }

  ClientIdentity client{string_member(answer.json, "client_id"), string_member(answer.json, "client_secret"),
                        string_member(answer.json, "token_endpoint_auth_method")};
  if (!answer.succeeded() || client.id.empty()) {
    return fail("{} did not register bulkhead: {}", provider.issuer, answer.describe());
  }
  if (client.secret.empty()) client.method = "none";
  if (client.method.empty()) client.method = method_with_secret(provider);
  return client;
}

Result<ClientIdentity> policy_client(const Site& site, const Provider& provider, const Login& previous) {
  // The server chooses the issuer, so it could otherwise have the client's secret sent to one of its own.
  if (site.oauth.issuer.empty() && !previous.issuer.empty() && previous.issuer != provider.issuer) {
    return fail(
        "{} now names the authorization server {}, and its client belongs to {}. If the client is "
        "registered with the new one, set oauth.issuer to it",
        site.name, provider.issuer, previous.issuer);
  }
  if (!site.private_key.empty()) return ClientIdentity{site.oauth.client_id, "", "private_key_jwt"};
  return ClientIdentity{site.oauth.client_id, "",
                        site.client_secret.empty() ? "none" : method_with_secret(provider)};
}

// Some servers quote what they refuse, and their words go on to the journal and the model.
void conceal_in_error(Json& answer, const Strings& credentials) {
  for (const char* key : {"error", "error_description"}) {
    if (!member(answer, key).is_string()) continue;
    std::string text = string_member(answer, key);
    conceal(text, credentials);
    answer.get_object()[key] = text;
  }
}

Result<WebAnswer> post_as_client(const Web& web, const Login& login, const std::string& endpoint,
                                 net::Parameters form) {
  const ClientIdentity& client = login.client;
  const std::string& secret = client.secret.empty() ? web.site().client_secret : client.secret;
  http::Headers headers{{{"Content-Type", "application/x-www-form-urlencoded"}}};
  const std::string basic = to_base64(net::percent_encode(client.id) + ":" + net::percent_encode(secret));
  if (client.method == "client_secret_basic") {
    headers.add("Authorization", "Basic " + basic);
  } else {
    form.emplace_back("client_id", client.id);
  }
  if (client.method == "client_secret_post") form.emplace_back("client_secret", secret);
  if (client.method == "private_key_jwt") {
    const std::string assertion = TRY(client_assertion(web.site().private_key, client.id, login.issuer));
    form.emplace_back("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    form.emplace_back("client_assertion", assertion);
  }
  const net::Url url = TRY(net::parse_url(endpoint));
  WebAnswer answer = TRY(web.post(url, headers, net::encode_parameters(form)));

  Strings credentials = {basic, secret, net::percent_encode(secret)};
  for (const auto& [name, value] : form) {
    if (name.ends_with("token") || name.starts_with("code") || name == "client_assertion")
      credentials.insert(credentials.end(), {value, net::percent_encode(value)});
  }
  conceal_in_error(answer.json, credentials);
  return answer;
}

void set_lifetime(Login& login, const Json& answer, int64_t asked_at) {
  // Some servers write the number as a string.
  const int64_t seconds =
      parse_integer(string_member(answer, "expires_in")).value_or(integer_member(answer, "expires_in"));
  const int64_t life = std::clamp<int64_t>(seconds, 0, kLongestLifeSeconds) * 1000;
  login.expires_at = life == 0 ? 0 : asked_at + life;
  login.renew_at = login.expires_at - std::min(kRenewalLeadMilliseconds, life / 4);
}

}  // namespace

Result<Login> begin_login(const Web& web, const Provider& provider, const Login& previous, Strings scopes,
                          const std::string& redirect_uri) {
  const Site& site = web.site();
  // A new registration each time: a stored one that the server has dropped would fail in the browser, unseen.
  ClientIdentity client =
      TRY(site.oauth.client_id.empty() ? register_client(web, provider, scopes, redirect_uri)
                                       : policy_client(site, provider, previous));
  return Login{
      .issuer = provider.issuer,
      .resource = provider.resource,
      .token_endpoint = provider.token_endpoint.text(),
      .revocation_endpoint = provider.revocation_endpoint ? provider.revocation_endpoint->text() : "",
      .client = std::move(client),
      .scopes = std::move(scopes)};
}

Strings choose_scopes(const Site& site, const Provider& provider, const std::optional<Challenge>& challenge,
                      const Login& previous) {
  if (!site.oauth.scopes.empty()) return site.oauth.scopes;
  Strings scopes = challenge ? challenge->scopes : Strings();
  if (previous.wanted) scopes = merge_scopes(scopes, previous.wanted->scopes);
  if (previous.issuer == provider.issuer) scopes = merge_scopes(previous.scopes, scopes);
  return scopes.empty() ? provider.resource_scopes : scopes;
}

Result<> request_tokens(const Web& web, Login& login, net::Parameters grant) {
  grant.emplace_back("resource", login.resource);
  const int64_t asked_at = unix_milliseconds();
  const WebAnswer answer = TRY(post_as_client(web, login, login.token_endpoint, std::move(grant)));
  const std::string token = string_member(answer.json, "access_token");
  if (!answer.succeeded() || token.empty()) {
    // A few servers report OAuth errors with status 200.
    const bool refused = answer.status == 400 || answer.status == 401 || answer.succeeded();
    // These say nothing against the grant: one launch may just have the wrong client secret.
    const std::string error = string_member(answer.json, "error");
    const bool final = refused && error != "invalid_client" && error != "temporarily_unavailable";
    return Failure(Error{fmt::format("{} gave no token: {}", login.issuer, answer.describe()),
                         final ? EKEYREJECTED : 0});
  }
  const std::string type = string_member(answer.json, "token_type");
  if (!type.empty() && !equal_ignoring_case(type, "Bearer")) {
    return fail("{} gave a token of type \"{}\", and bulkhead uses only Bearer tokens", login.issuer,
                visible(type, 40));
  }
  if (!http::is_field_value(token))
    return fail("{} gave a token that no HTTP header can carry", login.issuer);

  login.access_token = token;
  if (std::string next = string_member(answer.json, "refresh_token"); !next.empty())
    login.refresh_token = std::move(next);
  set_lifetime(login, answer.json, asked_at);
  return {};
}

Result<Login> log_in_as_client(const Web& web, const std::optional<Challenge>& challenge,
                               const Login& previous, const Strings& more_scopes) {
  const Site& site = web.site();
  if (site.oauth.client_id.empty() || (site.client_secret.empty() && site.private_key.empty())) {
    return fail_usage(
        "the client_credentials grant of {} needs oauth.client_id, and oauth.client_secret or "
        "oauth.private_key",
        site.name);
  }
  const Provider provider = TRY(discover(web, challenge));
  const Strings scopes = merge_scopes(choose_scopes(site, provider, challenge, previous), more_scopes);
  Login login = TRY(begin_login(web, provider, previous, scopes, ""));
  net::Parameters grant = {{"grant_type", "client_credentials"}};
  if (!scopes.empty()) grant.emplace_back("scope", join(scopes, " "));
  TRY(request_tokens(web, login, std::move(grant)));
  return login;
}

Result<> revoke_tokens(const Web& web, const Login& login) {
  if (login.revocation_endpoint.empty()) return fail("{} offers no revocation", login.issuer);
  const std::string& token = login.refresh_token.empty() ? login.access_token : login.refresh_token;
  const WebAnswer answer = TRY(post_as_client(web, login, login.revocation_endpoint, {{"token", token}}));
  if (answer.status / 100 != 2) return fail("{} answered with {}", login.issuer, answer.describe());
  return {};
}

}  // namespace bulkhead::auth
