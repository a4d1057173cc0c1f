#include "confined/front/oauth_pages.h"

#include "confined/front/resources.h"

namespace bulkhead::serve {

struct OAuthPages::Pages {
  const FrontConfiguration& front;
  Resources resources{front};

  http::Response resource_metadata(std::string_view path) const {
    const auto page = [&](const std::string& resource, const Strings& scopes) {
      return http::make_response(200, "application/json", resources.metadata(resource, scopes));
    };
    if (path.empty()) return page(front.origin, {});
    Strings servers = front.servers;
    servers.emplace_back();
    for (const std::string& server : servers) {
      if (path == Resources::path(server))
        return page(resources.url(server), resources.scopes(nullptr, server, {}));
    }
    return http::text_response(404, "there is no such server");
  }
};

OAuthPages::OAuthPages(const FrontConfiguration& configuration, Issuer* issuer,
                       Authenticator& /*authenticator*/)
    : pages_(issuer != nullptr ? std::make_unique<Pages>(Pages{configuration}) : nullptr) {}

OAuthPages::~OAuthPages() = default;

bool OAuthPages::covers(std::string_view path) const {
  return pages_ && path.starts_with(Resources::kMetadataPath);
}

void OAuthPages::screen(const http::Request& request, const http::Reply& reply,
                        const std::function<void()>& /*proceed*/) {
  handle(request, reply);
}

void OAuthPages::handle(const http::Request& request, const http::Reply& reply) {
  const http::Head& head = request.head;
  if (head.method != "GET" && head.method != "HEAD") return reply.send(http::text_response(404, "not found"));
  reply.send(pages_->resource_metadata(head.path().substr(Resources::kMetadataPath.size())));
}

}  // namespace bulkhead::serve
