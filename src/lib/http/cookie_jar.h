#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lib/http/head.h"
#include "lib/net/url.h"

namespace bulkhead::http {

// The cookies of one origin (RFC 6265), in memory. Its owner uses it for no other, so a cookie's Domain and
// Secure can only keep it out. Times are Unix seconds.
class CookieJar {
 public:
  void store(const net::Url& url, const Headers& response, int64_t now);

  // The value of a request's Cookie header. `fixed` comes first, and the server cannot replace one of those.
  std::string header_for(const net::Url& url, std::string_view fixed, int64_t now) const;

 private:
  struct Cookie {
    std::string name;
    std::string value;
    std::string path;
    int64_t expires = INT64_MAX;
  };

  void store_one(const net::Url& url, std::string_view line, int64_t now);

  std::vector<Cookie> cookies_;  // The oldest first.
};

}  // namespace bulkhead::http
