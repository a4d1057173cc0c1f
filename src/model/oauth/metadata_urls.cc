#include "model/oauth/metadata_urls.h"

#include <string>
#include <utility>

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

}  // namespace

std::vector<net::Url> resource_metadata_urls(const net::Url& server) {
  const std::string root = "/.well-known/oauth-protected-resource";
  const std::string path = path_without_slash(server);
  if (path.empty()) return {at_path(server, root)};
  std::vector urls = {at_path(server, root + path), at_path(server, root)};
  // RFC 9728 keeps the final slash of a path, and most servers drop it.
  if (path != server.path) urls.insert(urls.begin() + 1, at_path(server, root + server.path));
  return urls;
}

std::vector<net::Url> issuer_metadata_urls(const net::Url& issuer) {
  const std::string path = path_without_slash(issuer);
  std::vector urls = {at_path(issuer, "/.well-known/oauth-authorization-server" + path),
                      at_path(issuer, "/.well-known/openid-configuration" + path)};
  if (!path.empty()) urls.push_back(at_path(issuer, path + "/.well-known/openid-configuration"));
  return urls;
}

}  // namespace bulkhead::auth
