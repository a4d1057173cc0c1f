#include "host/oauth/remote_server.h"

#include <algorithm>
#include <utility>

namespace bulkhead::auth {
namespace {

Result<std::string> named_secret(const secrets::Values& values, std::string_view key,
                                 const std::string& name) {
  if (name.empty()) return "";
  const auto found = values.find(name);
  if (found == values.end())
    return fail_usage("oauth.{} names {}, which is not one of the entry's secrets", key, name);
  return found->second;
}

Result<http::Headers> entry_headers(const policy::Entry& entry, const secrets::Values& values) {
  http::Headers headers;
  for (const auto& [name, text] : entry.remote()->headers) {
    const std::string value = TRY(secrets::expand(text, values));
    if (!http::is_token(name) || !http::is_field_value(value)) {
      return fail_usage("the header {} of {} holds a character that HTTP forbids", visible(name), entry.name);
    }
    headers.set(name, value);
  }
  return headers;
}

}  // namespace

std::string RemoteServer::loopback_redirect(uint16_t port) const {
  return fmt::format("http://{}:{}{}", oauth.redirect_host.empty() ? "127.0.0.1" : oauth.redirect_host,
                     port == 0 ? "PORT" : std::to_string(port), redirect_path());
}

std::string private_host_fix(const RemoteServer& server, const net::Url& url) {
  return fmt::format("bulkhead allow {} --private-host {}", shell_quote(server.name),
                     shell_quote(net::format_host_port(url.host, url.port)));
}

Result<RemoteServer> make_remote_server(const policy::Entry& entry, const secrets::Values& values) {
  const std::string text = TRY(secrets::expand(entry.remote()->url, values));
  auto url = net::parse_url(text);
  if (!url) return fail_usage("the url of {} cannot be used: {}", entry.name, url.error().message);

  RemoteServer server{.name = entry.name, .url = *std::move(url), .oauth = entry.remote()->oauth};
  server.private_hosts = TRY(net::parse_host_grants(entry.private_hosts));
  server.headers = TRY(entry_headers(entry, values));
  server.client_secret = TRY(named_secret(values, "client_secret", entry.remote()->oauth.client_secret));
  server.private_key = TRY(named_secret(values, "private_key", entry.remote()->oauth.private_key));
  if (!server.url.userinfo.empty())
    return fail_usage("the url of {} holds a user name: use `headers`", entry.name);
  server.url.fragment.clear();

  if (!server.url.secure() && !net::is_loopback_host(server.url.host) &&
      !net::grants(server.private_hosts, server.url.host, server.url.port)) {
    return fail_usage(
        "{} would be reached without encryption (rule: private_hosts). Use https://, or run: {}",
        server.url.origin(), private_host_fix(server, server.url));
  }
  return server;
}

Result<net::Reach> reach_of(const RemoteServer& server, const net::Url& url) {
  if (!url.userinfo.empty() || !url.fragment.empty()) return fail("it holds a user name or a fragment");
  const bool loopback = net::is_loopback_host(url.host);
  if (!url.secure() && !loopback) return fail("{} is not HTTPS", url.origin());

  const bool trusted = url.origin() == server.url.origin() ||
                       net::grants(server.private_hosts, url.host, url.port) ||
                       (loopback && net::is_loopback_host(server.url.host));
  const auto address = net::parse_address(url.host);
  if (address && !net::within_reach(*address, net::Reach::private_too)) {
    return fail("{} is a {} address, which is never dialled", url.host,
                net::class_name(net::classify(*address)));
  }
  if (trusted) return net::Reach::private_too;
  if (loopback || (address && !net::within_reach(*address, net::Reach::public_only))) {
    return fail("{} is not public (rule: private_hosts). To allow it, run: {}", url.host,
                private_host_fix(server, url));
  }
  return net::Reach::public_only;
}

Result<net::Url> checked_url(const RemoteServer& server, std::string_view what, std::string_view text) {
  const auto refusal = [&](const Error& error) {
    return fail("refused the {} \"{}\" that {} gave: {}", what, visible(text, 200), server.name,
                error.message);
  };
  auto url = net::parse_url(text);
  if (!url) return refusal(url.error());
  if (const auto reach = reach_of(server, *url); !reach) return refusal(reach.error());
  return url;
}

bool resource_covers(const net::Url& resource, const net::Url& server) {
  const auto as_folder = [](const std::string& path) { return path.ends_with('/') ? path : path + "/"; };
  // A query may be all that tells one tenant from another.
  const net::Parameters ours = net::decode_parameters(server.query);
  const auto is_ours = [&](const auto& parameter) { return std::ranges::count(ours, parameter) > 0; };
  return resource.origin() == server.origin() && resource.userinfo.empty() && resource.fragment.empty() &&
         std::ranges::all_of(net::decode_parameters(resource.query), is_ours) &&
         as_folder(server.path).starts_with(as_folder(resource.path));
}

std::string browser_text(const net::Url& url) {
  std::string text = url.origin();
  for (const char c : url.target()) {
    if (std::string_view("/?&=%:@,+").contains(c)) {
      text += c;
    } else {
      text += net::percent_encode({&c, 1});
    }
  }
  return text;
}

}  // namespace bulkhead::auth
