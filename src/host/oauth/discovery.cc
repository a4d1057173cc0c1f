#include "host/oauth/discovery.h"

#include <algorithm>

namespace bulkhead::auth {
namespace {

net::Url at_path(net::Url url, std::string path) {
  url.path = std::move(path);
  url.query.clear();
  return url;
}

std::string path_without_slash(const net::Url& url) {
  return url.path.ends_with('/') ? url.path.substr(0, url.path.size() - 1) : url.path;
}

// Null if there is none. A failing server is an error, so that an outage never selects a fallback.
Result<Json> first_document(const Web& web, const std::vector<net::Url>& urls) {
  std::string outage;
  for (const net::Url& url : urls) {
    WebAnswer answer = TRY(web.get(url));
    if (answer.succeeded()) return std::move(answer.json);
    if (answer.status >= 500) outage = fmt::format("{} answered with {}", url.text(), answer.describe());
  }
  if (!outage.empty()) return fail("{}", outage);
  return Json();
}

Result<Json> find_resource_metadata(const Web& web, const std::optional<Challenge>& challenge) {
  std::vector<net::Url> urls = resource_metadata_urls(web.site().url);
  if (challenge && !challenge->resource_metadata.empty()) {
    net::Url named = TRY(checked_url(web.site(), "resource_metadata", challenge->resource_metadata));
    std::erase(urls, named);
    urls.insert(urls.begin(), std::move(named));
  }
  return first_document(web, urls);
}

Result<std::string> choose_issuer(const Site& site, const Json& resource_metadata) {
  const Strings offered = strings_member(resource_metadata, "authorization_servers");
  if (offered.empty()) return fail("the metadata of {} names no authorization server", site.name);
  if (site.oauth.issuer.empty()) return offered.front();
  if (std::ranges::find(offered, site.oauth.issuer) != offered.end()) return site.oauth.issuer;
  return fail(
      "{} now names the authorization server \"{}\", and oauth.issuer is {}. If you trust it, change "
      "oauth.issuer",
      site.name, visible(offered.front(), 200), site.oauth.issuer);
}

Result<Json> find_issuer_metadata(const Web& web, const std::string& issuer) {
  const net::Url url = TRY(checked_url(web.site(), "authorization server", issuer));
  return first_document(web, issuer_metadata_urls(url));
}

// Revision 2025-03-26: the MCP server is its own authorization server, with or without metadata.
Result<Provider> discover_without_resource_metadata(const Web& web) {
  const Site& site = web.site();
  const std::string origin = site.url.origin();
  std::string issuer = site.oauth.issuer.empty() ? origin : site.oauth.issuer;
  Json metadata = TRY(find_issuer_metadata(web, issuer));
  if (metadata.is_null() && issuer != origin) return fail("{} publishes no OAuth metadata", issuer);
  if (metadata.is_null()) {
    metadata = JsonObject{{"issuer", origin},
                          {"authorization_endpoint", origin + "/authorize"},
                          {"token_endpoint", origin + "/token"},
                          {"registration_endpoint", origin + "/register"},
                          {"code_challenge_methods_supported", to_json_array({"S256"})}};
  }
  // Nobody named this issuer, so both spellings of the bare origin are right.
  if (site.oauth.issuer.empty() && string_member(metadata, "issuer") == origin + "/") issuer += "/";
  Provider provider = TRY(read_issuer_metadata(site, issuer, metadata));
  provider.resource = origin + (site.url.path == "/" ? "" : site.url.path);
  return provider;
}

}  // namespace

std::vector<net::Url> resource_metadata_urls(const net::Url& server) {
  const std::string root = "/.well-known/oauth-protected-resource";
  const std::string path = path_without_slash(server);
  if (path.empty()) return {at_path(server, root)};
  return {at_path(server, root + path), at_path(server, root)};
}

std::vector<net::Url> issuer_metadata_urls(const net::Url& issuer) {
  const std::string path = path_without_slash(issuer);
  std::vector urls = {at_path(issuer, "/.well-known/oauth-authorization-server" + path),
                      at_path(issuer, "/.well-known/openid-configuration" + path)};
  if (!path.empty()) urls.push_back(at_path(issuer, path + "/.well-known/openid-configuration"));
  return urls;
}

Result<Provider> read_issuer_metadata(const Site& site, const std::string& issuer, const Json& metadata) {
  if (const std::string named = string_member(metadata, "issuer"); named != issuer) {
    return fail("refused the metadata of {}: it names another issuer, \"{}\" (RFC 8414, section 3.3)",
                visible(issuer, 200), visible(named, 200));
  }
  const auto endpoint = [&](std::string_view key) -> Result<std::optional<net::Url>> {
    if (member(metadata, key).is_null() || member(metadata, key) == "") return std::nullopt;
    return TRY(checked_url(site, key, string_member(metadata, key)));
  };
  const auto offers = [&](std::string_view key, std::string_view item) {
    return std::ranges::count(strings_member(metadata, key), item) > 0;
  };
  Provider provider{.issuer = issuer};
  provider.token_endpoint =
      TRY(checked_url(site, "token_endpoint", string_member(metadata, "token_endpoint")));
  provider.authorization_endpoint = TRY(endpoint("authorization_endpoint"));
  provider.registration_endpoint = TRY(endpoint("registration_endpoint"));
  provider.revocation_endpoint = TRY(endpoint("revocation_endpoint"));
  provider.client_methods = strings_member(metadata, "token_endpoint_auth_methods_supported");
  provider.has_pkce = offers("code_challenge_methods_supported", "S256");
  provider.sends_issuer = bool_member(metadata, "authorization_response_iss_parameter_supported");
  provider.takes_metadata_documents = bool_member(metadata, "client_id_metadata_document_supported");
  provider.offers_offline_access = offers("scopes_supported", "offline_access");
  return provider;
}

Result<Provider> discover(const Web& web, const std::optional<Challenge>& challenge) {
  const Site& site = web.site();
  const Json published = TRY(find_resource_metadata(web, challenge));
  if (published.is_null() && !challenge && site.oauth.issuer.empty()) {
    return fail("{} asks for no login and publishes no OAuth metadata", site.name);
  }
  if (published.is_null()) return discover_without_resource_metadata(web);

  // Otherwise a server could have us fetch, and send it, a token that is meant for another.
  const std::string resource = string_member(published, "resource");
  if (const auto url = net::parse_url(resource); !url || !resource_covers(*url, site.url)) {
    return fail("refused the metadata of {}: it describes another resource, \"{}\" (RFC 9728, section 3.3)",
                site.name, visible(resource, 200));
  }
  const std::string issuer = TRY(choose_issuer(site, published));
  const Json metadata = TRY(find_issuer_metadata(web, issuer));
  if (metadata.is_null()) return fail("{} publishes no OAuth metadata", visible(issuer, 200));
  Provider provider = TRY(read_issuer_metadata(site, issuer, metadata));
  provider.resource = resource;
  provider.resource_scopes = parse_scopes(join(strings_member(published, "scopes_supported"), " "));
  return provider;
}

}  // namespace bulkhead::auth
