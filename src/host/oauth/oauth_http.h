#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "host/oauth/remote_server.h"
#include "host/oauth/spawner.h"
#include "lib/net/network_settings.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {

// The HTTP requests of one server's login. Each is held to that server's address rules (reach_of), then made
// and parsed by a new confined fetcher, which knows only that request.
class OAuthHttp {
 public:
  OAuthHttp(const RemoteServer& server, const Spawner& spawner, net::Settings network)
      : server_(server), spawner_(spawner), network_(std::move(network)) {}

  const RemoteServer& server() const { return server_; }
  const Spawner& spawner() const { return spawner_; }

  Result<FetchReply> get(net::Url url, DocumentKind wanted) const;  // Follows a few redirects.
  Result<FetchReply> post(const net::Url& url, const http::Headers& headers, std::string body,
                          DocumentKind wanted) const;

  // What the server says to a request that has no token. Empty if it does not ask for one.
  Result<std::optional<Challenge>> request_challenge() const;

 private:
  Result<FetchReply> send(FetchRequest request) const;
  Result<FetchAnswer> ask_fetcher(const FetchRequest& request) const;

  const RemoteServer& server_;
  const Spawner& spawner_;
  net::Settings network_;
};

// The reply's OAuth error, or else its status. Safe to show.
std::string describe(const FetchReply& reply);

}  // namespace bulkhead::auth
