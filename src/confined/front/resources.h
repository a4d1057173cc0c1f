#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "confined/front/access.h"
#include "confined/front/front_process.h"

namespace bulkhead::serve {

// Our protected resources as OAuth sees them: /mcp/NAME for each server, and /mcp for an empty name.
class Resources {
 public:
  static constexpr std::string_view kMetadataPath = "/.well-known/oauth-protected-resource";

  explicit Resources(const FrontConfiguration& front) : front_(front) {}

  static std::string path(std::string_view server);
  std::string url(std::string_view server) const { return front_.origin + path(server); }
  std::string metadata_url(std::string_view server) const;

  // Whether a token with this audience is good at the server.
  bool accepts(std::string_view audience, std::string_view server) const;

  // The server whose URL this is.
  std::optional<std::string> server_at(std::string_view url) const;

  // Whether it is the URL of one of the resources, or the origin, which stands for all of them.
  bool is_ours(std::string_view url) const;

  // What a client should ask the issuer for, in the issuer's spelling. `identity` may be null.
  Strings scopes(const Identity* identity, std::string_view server, const Need& need) const;

  // RFC 9728.
  std::string metadata(const std::string& resource, const std::string& authorization_server,
                       const Strings& scopes) const;

 private:
  const FrontConfiguration& front_;
};

}  // namespace bulkhead::serve
