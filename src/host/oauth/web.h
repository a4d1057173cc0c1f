#pragma once

#include <string>
#include <string_view>

#include "host/oauth/challenge.h"
#include "host/oauth/site.h"
#include "lib/base/environment.h"
#include "lib/json/json.h"
#include "lib/net/network_settings.h"

namespace bulkhead::auth {

struct WebAnswer {
  int status = 0;
  Json json;  // Null if the body is not JSON.
  std::string location;
  std::string challenges;

  bool succeeded() const { return status >= 200 && status < 300 && json.is_object(); }
  std::string describe() const;  // The OAuth error, or else the status. Safe to show.
};

// HTTP for a process that can reach the user's files. Each request is held to the site's address rules and
// made by a confined child, so the process must have one thread.
class Web {
 public:
  Web(const Site& site, const Environment& environment, net::Settings settings)
      : site_(site), environment_(environment), settings_(std::move(settings)) {}

  const Site& site() const { return site_; }

  Result<WebAnswer> get(net::Url url) const;  // Follows a few redirects.
  Result<WebAnswer> post(const net::Url& url, const http::Headers& headers, std::string_view body) const;

  // What the server says to a request that has no token. Empty if it does not ask for one.
  Result<std::optional<Challenge>> provoke_challenge() const;

 private:
  Result<WebAnswer> send(std::string_view method, const net::Url& url, http::Headers headers,
                         std::string_view body) const;

  const Site& site_;
  Environment environment_;
  net::Settings settings_;
};

// Every WWW-Authenticate field, as one list.
std::string challenges_of(const http::Headers& headers);

}  // namespace bulkhead::auth
