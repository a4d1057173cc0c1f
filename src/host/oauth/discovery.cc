#include "host/oauth/discovery.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/oauth/metadata_urls.h"

namespace bulkhead::auth {
namespace {

// The first document that `fits`, or else the first of all. Empty if there is none. A failing server is an
// error, so that an outage never selects a fallback.
template <typename Document>
Result<std::optional<Document>> find_document(const OAuthHttp& http, const std::vector<net::Url>& urls,
                                              DocumentKind kind, const auto& fits) {
  std::string outage;
  std::optional<Document> first;
  for (const net::Url& url : urls) {
    const FetchReply answer = TRY(http.get(url, kind));
    std::optional<Document> document = answer.document_as<Document>();
    if (document && fits(*document)) return document;
    if (!first) first = std::move(document);
    if (answer.status >= 500 || answer.status == 429)
      outage = fmt::format("{} answered with {}", url.text(), describe(answer));
  }
  if (!first && !outage.empty()) return fail("{}", outage);
  return first;
}

Result<std::optional<ResourceMetadata>> find_resource_metadata(const OAuthHttp& http,
                                                               const std::optional<Challenge>& challenge) {
  std::vector<net::Url> urls = resource_metadata_urls(http.server().url);
  if (challenge && !challenge->resource_metadata.empty()) {
    net::Url named = TRY(checked_url(http.server(), "resource_metadata", challenge->resource_metadata));
    std::erase(urls, named);
    urls.insert(urls.begin(), std::move(named));
  }
  return find_document<ResourceMetadata>(http, urls, DocumentKind::resource_metadata,
                                         [](const auto& document) { return !document.resource.empty(); });
}

std::string_view without_final_slash(std::string_view text) {
  return text.substr(0, text.size() - (text.ends_with('/') ? 1 : 0));
}

// Entra's metadata for many tenants has "{tenantid}" in place of one segment of the issuer's path.
bool fits_tenant_template(std::string_view stated, std::string_view issuer) {
  const auto pattern = split(without_final_slash(stated), '/');
  const auto segments = split(without_final_slash(issuer), '/');
  constexpr size_t kFirstOfPath = 3;  // After "https:", "" and the host.
  if (pattern.size() != segments.size()) return false;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != segments[at] && (at < kFirstOfPath || pattern[at] != "{tenantid}")) return false;
  }
  return true;
}

Result<std::optional<IssuerMetadata>> find_issuer_metadata(const OAuthHttp& http, const std::string& issuer) {
  const net::Url url = TRY(checked_url(http.server(), "authorization server", issuer));
  return find_document<IssuerMetadata>(
      http, issuer_metadata_urls(url), DocumentKind::issuer_metadata,
      [&](const IssuerMetadata& document) { return is_same_issuer(document.issuer, issuer); });
}

Result<Provider> provider_from(const RemoteServer& server, const IssuerMetadata& metadata) {
  const auto endpoint = [&](std::string_view key,
                            const std::optional<std::string>& url) -> Result<std::optional<net::Url>> {
    if (!url) return std::nullopt;
    return TRY(checked_url(server, key, *url));
  };
  Provider provider{.issuer = metadata.issuer,
                    .client_methods = metadata.client_methods,
                    .pkce = metadata.pkce,
                    .sends_issuer = metadata.sends_issuer,
                    .takes_metadata_documents = metadata.takes_metadata_documents,
                    .offers_offline_access = metadata.offers_offline_access};
  provider.token_endpoint = TRY(checked_url(server, "token_endpoint", metadata.token_endpoint));
  provider.authorization_endpoint = TRY(endpoint("authorization_endpoint", metadata.authorization_endpoint));
  provider.registration_endpoint = TRY(endpoint("registration_endpoint", metadata.registration_endpoint));
  provider.revocation_endpoint = TRY(endpoint("revocation_endpoint", metadata.revocation_endpoint));
  // Only the device grant needs it, so a bad one stops no other.
  provider.device_endpoint =
      endpoint("device_authorization_endpoint", metadata.device_endpoint).value_or(std::nullopt);
  return provider;
}

bool lies_under(std::string_view url, std::string_view address) {
  const std::string folder = fmt::format("{}/", without_final_slash(address));
  return url.starts_with(folder) && !url.contains("..") &&
         url.find_first_of("?%;", folder.size()) == std::string_view::npos;
}

// The server lists an `address` other than oauth.issuer, as Atlassian's and Entra's do. Anyone can publish
// metadata that names our issuer, and even at the issuer's origin some paths may be a customer's webhooks. So
// codes and secrets go only where the issuer's own metadata says. Empty if `listed` is another server's.
Result<std::optional<Provider>> provider_behind(const OAuthHttp& http, const std::string& address,
                                                const IssuerMetadata& listed) {
  const std::string& issuer = http.server().oauth.issuer;
  const bool names_ours = fits_tenant_template(listed.issuer, issuer);
  const bool is_within = lies_under(address, issuer);
  if (!names_ours && !is_within) return std::nullopt;
  Provider provider = TRY(discover_issuer(http, issuer));
  if (!names_ours && listed.token_endpoint != provider.token_endpoint.text()) return std::nullopt;

  // Atlassian registers clients only at such an address.
  const std::string registration = listed.registration_endpoint.value_or("");
  if (!provider.registration_endpoint && is_within && lies_under(registration, address)) {
    provider.registration_endpoint = TRY(checked_url(http.server(), "registration_endpoint", registration));
    provider.client_methods = listed.client_methods;
  }
  return provider;
}

Result<Provider> choose_provider(const OAuthHttp& http, const Strings& offered) {
  const RemoteServer& server = http.server();
  const std::string& issuer = server.oauth.issuer;
  if (offered.empty() && issuer.empty())
    return cannot_sign_in("the metadata of {} names no authorization server. Set oauth.issuer", server.name);
  if (issuer.empty()) return discover_issuer(http, offered.front());
  const auto is_ours = [&](const std::string& listed) { return is_same_issuer(listed, issuer); };
  if (offered.empty() || std::ranges::any_of(offered, is_ours)) return discover_issuer(http, issuer);

  if (const auto listed = TRY(find_issuer_metadata(http, offered.front()))) {
    if (auto provider = TRY(provider_behind(http, offered.front(), *listed))) return *std::move(provider);
  }
  return cannot_sign_in(
      "{} now names the authorization server \"{}\", and oauth.issuer is {}. If you trust it, change "
      "oauth.issuer",
      server.name, visible(offered.front(), 200), issuer);
}

// Revision 2025-03-26: the MCP server is its own authorization server, with or without metadata.
Result<Provider> provider_without_resource_metadata(const OAuthHttp& http) {
  const RemoteServer& server = http.server();
  const std::string origin = server.url.origin();
  const std::string& issuer = server.oauth.issuer;
  const bool is_elsewhere = !issuer.empty() && !is_same_issuer(issuer, origin);
  if (is_elsewhere) return discover_issuer(http, issuer);
  if (const auto metadata = TRY(find_issuer_metadata(http, origin)))
    return check_issuer_metadata(server, origin, *metadata);
  Provider provider = TRY(provider_from(server, {.issuer = origin,
                                                 .token_endpoint = origin + "/token",
                                                 .authorization_endpoint = origin + "/authorize",
                                                 .registration_endpoint = origin + "/register",
                                                 .pkce = Pkce::s256}));
  provider.is_guessed = true;
  return provider;
}

}  // namespace

Result<Provider> check_issuer_metadata(const RemoteServer& server, const std::string& issuer,
                                       IssuerMetadata metadata) {
  if (!server.oauth.issuer.empty() && !is_same_issuer(metadata.issuer, issuer) &&
      fits_tenant_template(metadata.issuer, issuer))
    metadata.issuer = issuer;
  if (is_same_issuer(metadata.issuer, issuer)) return provider_from(server, metadata);
  return cannot_sign_in(
      "refused the metadata of {}: it names another issuer, \"{}\" (RFC 8414, section 3.3). If you trust "
      "that one, set oauth.issuer to it{}",
      visible(issuer, 200), visible(metadata.issuer, 200),
      metadata.issuer.contains("{tenantid}") ? ", with your tenant's id filled in" : "");
}

// Both spellings have their metadata at the same address (RFC 8414, section 3.1), and so the same owner.
bool is_same_issuer(std::string_view left, std::string_view right) {
  return without_final_slash(left) == without_final_slash(right);
}

Result<Provider> discover_issuer(const OAuthHttp& http, const std::string& issuer) {
  const auto metadata = TRY(find_issuer_metadata(http, issuer));
  if (!metadata) return fail("{} publishes no OAuth metadata", visible(issuer, 200));
  return check_issuer_metadata(http.server(), issuer, *metadata);
}

Result<Provider> discover(const OAuthHttp& http, const std::optional<Challenge>& challenge) {
  const RemoteServer& server = http.server();
  const auto published = TRY(find_resource_metadata(http, challenge));
  if (!published && !challenge && server.oauth.issuer.empty()) {
    return fail("{} asks for no login and publishes no OAuth metadata", server.name);
  }
  if (!published) {
    Provider provider = TRY(provider_without_resource_metadata(http));
    provider.resource = server.url.origin() + (server.url.path == "/" ? "" : server.url.path);
    return provider;
  }

  // Otherwise a server could have us fetch, and send it, a token that is meant for another.
  const std::string& resource = published->resource;
  const bool is_named = !resource.empty() && resource == server.oauth.resource;
  if (const auto url = net::parse_url(resource); !is_named && (!url || !resource_covers(*url, server.url))) {
    return cannot_sign_in(
        "refused the metadata of {}: it describes another resource, \"{}\" (RFC 9728, section 3.3). If that "
        "is "
        "this server's name at its issuer, set oauth.resource to it",
        server.name, visible(resource, 200));
  }
  Provider provider = TRY(choose_provider(http, published->issuers));
  provider.resource = resource;
  provider.resource_scopes = published->scopes;
  return provider;
}

}  // namespace bulkhead::auth
