#include "confined/front/resources.h"

#include <utility>

#include "lib/json/json.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

// Issuers copy the resource as the client wrote it: perhaps with capitals in the host, or with a final slash.
std::string canonical_resource(std::string_view text) {
  const auto url = net::parse_url(text);
  if (!url || text.find_first_of("@?#") != std::string_view::npos) return "";
  return url->origin() + url->path.substr(0, url->path.size() - (url->path.ends_with('/') ? 1 : 0));
}

}  // namespace

std::string Resources::path(std::string_view server) {
  return server.empty() ? "/mcp" : "/mcp/" + net::percent_encode(server);
}

std::string Resources::metadata_url(std::string_view server) const {
  return fmt::format("{}{}{}", front_.origin, kMetadataPath, path(server));
}

bool Resources::accepts(std::string_view audience, std::string_view server) const {
  const std::string own = url(server);
  if (audience == own || audience == front_.origin || holds(front_.settings.auth.audiences, audience))
    return true;
  const std::string canonical = canonical_resource(audience);
  return canonical == own || canonical == front_.origin;
}

std::optional<std::string> Resources::server_at(std::string_view url) const {
  const std::string canonical = canonical_resource(url);
  if (canonical == this->url("")) return "";
  for (const std::string& server : front_.servers) {
    if (canonical == this->url(server)) return server;
  }
  return std::nullopt;
}

bool Resources::is_ours(std::string_view url) const {
  return canonical_resource(url) == front_.origin || server_at(url);
}

Strings Resources::scopes(const Identity* identity, std::string_view server, const Need& need) const {
  Strings scopes;
  if (server.empty()) server = need.server;
  for (const std::string& each : server.empty() ? front_.servers : Strings{std::string(server)}) {
    for (const std::string& scope : scopes_for(front_.settings.auth, identity, each, need)) {
      std::string requested = requested_scope(front_.settings.auth, scope);
      if (!holds(scopes, requested)) scopes.push_back(std::move(requested));
    }
  }
  return scopes;
}

std::string Resources::metadata(const std::string& resource, const std::string& authorization_server,
                                const Strings& scopes) const {
  const policy::AuthSettings& auth = front_.settings.auth;
  const std::string server = server_at(resource).value_or("");
  JsonObject metadata = {{"resource", resource},
                         {"resource_name", server.empty() ? "bulkhead" : server},
                         {"authorization_servers", to_json_array({authorization_server})},
                         {"bearer_methods_supported", to_json_array({"header"})},
                         {"dpop_signing_alg_values_supported", to_json_array(auth.algorithms)},
                         {"dpop_bound_access_tokens_required", auth.dpop == policy::Dpop::require}};
  if (!scopes.empty()) metadata["scopes_supported"] = to_json_array(scopes);
  return to_json(metadata);
}

}  // namespace bulkhead::serve
