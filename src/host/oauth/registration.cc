#include "host/oauth/registration.h"

#include <utility>

#include "lib/json/json.h"

namespace bulkhead::auth {
namespace {

constexpr std::string_view kSecretBasic = "client_secret_basic";
constexpr std::string_view kSecretPost = "client_secret_post";

std::string how_to_register(const RemoteServer& server, const Provider& provider,
                            std::string_view redirect_uri) {
  const bool needs_port = redirect_uri == server.loopback_redirect(0);
  return fmt::format(
      "Register bulkhead there {}, then set oauth.client_id{} for {}{}",
      redirect_uri.empty() ? "for the device grant" : fmt::format("with the redirect URI {}", redirect_uri),
      needs_port ? " and oauth.redirect_port" : "", server.name,
      provider.takes_metadata_documents ? "; or set oauth.client_id to the URL of a client metadata document"
                                        : "");
}

bool is_loopback_uri(const std::string& uri) {
  const auto url = net::parse_url(uri);
  return url && net::is_loopback_host(url->host);
}

// The port of one login's listener means nothing to someone who registers a client by hand.
std::string lasting_redirect(const RemoteServer& server, const std::string& redirect_uri) {
  const auto url = net::parse_url(redirect_uri);
  const bool is_listener = url && redirect_uri == server.loopback_redirect(url->port);
  return is_listener ? server.loopback_redirect(server.oauth.redirect_port) : redirect_uri;
}

// A form is preferred to Basic. The Python SDK wants the client's id in the form even beside Basic, and
// Notion refuses it there.
std::string_view method_to_register(const RemoteServer& server, const ClientMethods& offered) {
  if (!server.oauth.auth_method.empty()) return server.oauth.auth_method;
  if (offered.none) return "none";
  if (offered.secret_post) return kSecretPost;
  return offered.secret_basic ? kSecretBasic : "none";
}

JsonObject registration_request(std::string_view method, const std::string& redirect_uri) {
  const bool for_device = redirect_uri.empty();
  return {{"client_name", "bulkhead"},
          {"application_type", for_device || is_loopback_uri(redirect_uri) ? "native" : "web"},
          {"redirect_uris", to_json_array(for_device ? Strings() : Strings{redirect_uri})},
          {"grant_types",
           to_json_array({std::string(for_device ? kDeviceGrant : "authorization_code"), "refresh_token"})},
          {"response_types", to_json_array(for_device ? Strings() : Strings{"code"})},
          {"token_endpoint_auth_method", method}};
}

Result<ClientIdentity> register_client(const OAuthHttp& http, const Provider& provider, const Strings& scopes,
                                       const std::string& redirect_uri) {
  const RemoteServer& server = http.server();
  const std::string by_hand = how_to_register(server, provider, lasting_redirect(server, redirect_uri));
  if (!provider.registration_endpoint)
    return cannot_sign_in("{} does not register clients by itself. {}", provider.issuer, by_hand);
  const std::string_view asked = method_to_register(server, provider.client_methods);
  JsonObject request = registration_request(asked, redirect_uri);
  if (!scopes.empty()) request["scope"] = join(scopes, " ");
  const auto post = [&] {
    return http.post(*provider.registration_endpoint, {{{"Content-Type", "application/json"}}},
                     to_json(request), DocumentKind::registration);
  };
  FetchReply answer = TRY(post());
  // Some servers grant only the scopes that were registered. Others refuse to register a resource's scopes,
  // Keycloak with 403.
  if ((answer.status == 400 || answer.status == 403) && request.erase("scope") > 0) answer = TRY(post());

  ClientIdentity client = answer.document_as<ClientIdentity>().value_or(ClientIdentity{});
  if (client.id.empty()) {
    if (answer.status >= 500 || answer.status == 429)
      return fail("{} did not register bulkhead: {}", provider.issuer, describe(answer));
    if (provider.is_guessed) TRY(check_client_is_possible(http, provider));
    return cannot_sign_in("{} did not register bulkhead: {}. {}", provider.issuer, describe(answer), by_hand);
  }
  // The server may have registered another method than the one asked for (RFC 7591, section 3.2.1).
  if (client.secret.empty()) client.method = "none";
  if (client.method.empty())
    client.method =
        asked == kSecretPost || !provider.client_methods.secret_basic ? kSecretPost : kSecretBasic;
  if (client.method != "none" && client.method != kSecretBasic && client.method != kSecretPost) {
    return cannot_sign_in("{} registered bulkhead for \"{}\", which it cannot use. {}", provider.issuer,
                          visible(client.method, 60), by_hand);
  }
  return client;
}

// Every server must take Basic (RFC 6749, section 2.3.1).
std::string_view method_of_policy_client(const RemoteServer& server, const ClientMethods& offered) {
  if (!server.private_key.empty()) return "private_key_jwt";
  if (server.client_secret.empty()) return "none";
  if (!server.oauth.auth_method.empty()) return server.oauth.auth_method;
  if (offered.secret_basic) return kSecretBasic;
  return offered.secret_post ? kSecretPost : "none";
}

Result<ClientIdentity> policy_client(const RemoteServer& server, const Provider& provider,
                                     const Login& previous) {
  // The server chooses the issuer, so it could otherwise have the client's secret sent to one of its own.
  if (server.oauth.issuer.empty() && !previous.issuer.empty() && previous.issuer != provider.issuer) {
    return cannot_sign_in(
        "{} now names the authorization server {}, and its client belongs to {}. If the client is "
        "registered with the new one, set oauth.issuer to it",
        server.name, provider.issuer, previous.issuer);
  }
  return ClientIdentity{.id = server.oauth.client_id,
                        .method = std::string(method_of_policy_client(server, provider.client_methods))};
}

}  // namespace

Result<> check_client_is_possible(const OAuthHttp& http, const Provider& provider) {
  const RemoteServer& server = http.server();
  if (!server.oauth.client_id.empty()) return {};
  if (provider.is_guessed) {
    // A server that takes only a fixed token has no such page, or wants that token for every path.
    const int status = TRY(http.get(*provider.authorization_endpoint, DocumentKind::none)).status;
    if (status != 401 && status != 403 && status != 404 && status != 405) return {};
    return cannot_sign_in(
        "{} wants a token and offers no way to sign in. Store the token with `bulkhead secret set {}`, and "
        "add "
        R"(to its entry: headers = {{ Authorization = "Bearer ${{secret:TOKEN}}" }} and )"
        R"(secrets.TOKEN = {{ from = "store:{}" }})",
        server.name, server.name, server.name);
  }
  if (provider.registration_endpoint) return {};
  const std::string redirect =
      server.uses_device_code() ? "" : server.loopback_redirect(server.oauth.redirect_port);
  return cannot_sign_in("{} does not register clients by itself. {}", provider.issuer,
                        how_to_register(server, provider, redirect));
}

Result<Login> begin_login(const OAuthHttp& http, const Provider& provider, const Login& previous,
                          Strings scopes, const std::string& redirect_uri) {
  const RemoteServer& server = http.server();
  // Each login registers anew. If the server had dropped a stored registration, the error would show only in
  // the browser, and bulkhead would go on waiting.
  ClientIdentity client =
      TRY(server.oauth.client_id.empty() ? register_client(http, provider, scopes, redirect_uri)
                                         : policy_client(server, provider, previous));
  return Login{
      .issuer = provider.issuer,
      .resource = server.oauth.resource.empty() ? provider.resource : server.oauth.resource,
      .token_endpoint = provider.token_endpoint.text(),
      .revocation_endpoint = provider.revocation_endpoint ? provider.revocation_endpoint->text() : "",
      .client = std::move(client),
      .scopes = std::move(scopes)};
}

}  // namespace bulkhead::auth
