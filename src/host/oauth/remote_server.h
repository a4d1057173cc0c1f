#pragma once

#include <string>
#include <string_view>

#include "host/secrets/credentials.h"
#include "lib/http/head.h"
#include "lib/net/address.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "model/policy/policy.h"

namespace bulkhead::auth {

// A `url` entry with its secrets filled in, and the rules for the URLs that its login may use. Nothing here
// touches the network.
struct RemoteServer {
  std::string name;
  net::Url url;
  net::HostGrants private_hosts;
  http::Headers headers;  // For url's origin only.
  policy::OAuthClient oauth;
  std::string client_secret;  // The values of the secrets that `oauth` names.
  std::string private_key;

  bool uses_client_credentials() const { return oauth.grant == "client_credentials"; }
  bool uses_device_code() const { return oauth.grant == "device_code"; }
  std::string redirect_path() const {
    return oauth.redirect_path.empty() ? "/callback" : oauth.redirect_path;
  }
  std::string loopback_redirect(uint16_t port) const;  // With "PORT" for zero.
};

Result<RemoteServer> make_remote_server(const policy::Entry& entry, const secrets::Values& values);

// The user wrote the entry's own URL, so it may be private. Any other is the server's text: it must be
// HTTPS and public, unless the entry itself is on loopback or `private_hosts` lists the host.
Result<net::Reach> reach_of(const RemoteServer& server, const net::Url& url);

// The command that lets the server reach a private address.
std::string private_host_fix(const RemoteServer& server, const net::Url& url);

// parse_url and reach_of, for the field `what` of a metadata document.
Result<net::Url> checked_url(const RemoteServer& server, std::string_view what, std::string_view text);

// Whether a resource identifier (RFC 9728) is the server's URL or a parent of it.
bool resource_covers(const net::Url& resource, const net::Url& server);

// The URL with no character left in it that a shell gives a meaning to, but for "?" and "&". We start no
// shell, but the programs that open a browser are often scripts.
std::string browser_text(const net::Url& url);

}  // namespace bulkhead::auth
