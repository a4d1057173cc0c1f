#include "confined/front/resources.h"

#include <algorithm>

#include "lib/json/json.h"
#include "lib/net/url.h"

namespace bulkhead::serve {

std::string Resources::path(std::string_view server) {
  return server.empty() ? "/mcp" : "/mcp/" + net::percent_encode(server);
}

std::string Resources::metadata_url(std::string_view server) const {
  return fmt::format("{}{}{}", front_.origin, kMetadataPath, path(server));
}

bool Resources::accepts(std::string_view audience, std::string_view server) const {
  return audience == url(server) || audience == front_.origin || audience == front_.origin + "/" ||
         holds(front_.settings.auth.audiences, audience);
}

bool Resources::is_ours(std::string_view url) const {
  if (url.ends_with('/')) url.remove_suffix(1);
  const auto names = [&](const std::string& server) { return url == this->url(server); };
  return url == front_.origin || names("") || std::ranges::any_of(front_.servers, names);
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

std::string Resources::metadata(const std::string& resource, const Strings& scopes) const {
  const policy::AuthSettings& auth = front_.settings.auth;
  JsonObject metadata = {{"resource", resource},
                         {"authorization_servers", to_json_array({auth.issuer})},
                         {"bearer_methods_supported", to_json_array({"header"})},
                         {"dpop_signing_alg_values_supported", to_json_array(auth.algorithms)},
                         {"dpop_bound_access_tokens_required", auth.dpop == policy::Dpop::require}};
  if (!scopes.empty()) metadata["scopes_supported"] = to_json_array(scopes);
  return to_json(metadata);
}

}  // namespace bulkhead::serve
