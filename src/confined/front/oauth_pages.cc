#include "confined/front/oauth_pages.h"

#include <charconv>
#include <optional>
#include <utility>

#include "confined/front/issuer_clients.h"
#include "confined/front/rate.h"
#include "confined/front/resources.h"
#include "confined/front/sign_in_adapter.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kServerMetadataPath = "/.well-known/oauth-authorization-server";
constexpr size_t kLargestPublicBody = 32 << 10;

// These bodies are read from anybody, so their size must be small, and known beforehand.
bool has_small_body(const http::Head& head) {
  const std::string_view length = head.headers.find("Content-Length").value_or("0");
  size_t size = 0;
  return !head.headers.find("Transfer-Encoding") &&
         std::from_chars(length.data(), length.data() + length.size(), size).ec == std::errc() &&
         size <= kLargestPublicBody;
}

}  // namespace

struct OAuthPages::Pages {
  Pages(const FrontConfiguration& configuration, Issuer& its_issuer, Authenticator& its_authenticator)
      : front(configuration), issuer(its_issuer), authenticator(its_authenticator) {
    if (front.settings.auth.adapter) adapter.emplace(front);
  }

  http::Response resource_metadata(std::string_view path) const {
    const auto page = [&](const std::string& resource, const Strings& scopes) {
      const std::string server =
          adapter ? front.origin + std::string(SignInAdapter::kPath) : front.settings.auth.issuer;
      return http::make_response(200, "application/json", resources.metadata(resource, server, scopes));
    };
    if (path.empty()) return page(front.origin, {});
    const auto server = resources.server_at(front.origin + std::string(path));
    if (!server) return http::text_response(404, "there is no such server");
    return page(resources.url(*server), resources.scopes(nullptr, *server, {}));
  }

  // With `may_wait`, a request that needs the issuer's endpoints waits for one attempt to learn them.
  void answer(const http::Request& request, const http::Reply& reply, bool may_wait) {
    const http::Head& head = request.head;
    const std::string_view path = head.path();
    const bool get = head.method == "GET" || head.method == "HEAD";
    const bool post = head.method == "POST";
    if (get && path.starts_with(Resources::kMetadataPath))
      return reply.send(resource_metadata(path.substr(Resources::kMetadataPath.size())));
    if (!adapter) return reply.send(http::text_response(404, "not found"));
    // Clients of revision 2025-03-26 look for the metadata without the path.
    if (get && (path == kServerMetadataPath ||
                path == fmt::format("{}{}", kServerMetadataPath, SignInAdapter::kPath))) {
      return reply.send(adapter->metadata());
    }
    if (post && path == "/oauth/register") return reply.send(adapter->register_client(request.body));

    const IssuerEndpoints& endpoints = issuer.keys->endpoints();
    if (!endpoints.authorization || !endpoints.token) {
      const std::string client = authenticator.client_address(head, request.peer);
      if (!may_wait || failures.seconds_to_wait(client, Clock::now()) > 0) return reply.send(unavailable());
      failures.spend(client, Clock::now());
      return issuer.keys->refresh([this, request, reply] { answer(request, reply, false); });
    }
    if ((get || post) && path == "/oauth/authorize")
      return reply.send(adapter->authorize(head, *endpoints.authorization));
    if (get && path == "/oauth/callback") return reply.send(adapter->callback(head, endpoints.sends_iss));
    if (post && path == "/oauth/token") return redeem(request, reply, *endpoints.token);
    reply.send(http::text_response(404, "not found"));
  }

  void redeem(const http::Request& request, const http::Reply& reply, const net::Url& endpoint) {
    const auto form = adapter->token_form(request.body);
    if (!form) return reply.send(form.error());
    const std::string client = authenticator.client_address(request.head, request.peer);
    if (const int64_t seconds = failures.seconds_to_wait(client, Clock::now())) {
      http::Response response =
          oauth_error(429, "temporarily_unavailable", "too many requests (serve.limits.failures_per_minute)");
      response.headers.add("Retry-After", std::to_string(seconds));
      return reply.send(std::move(response));
    }
    issuer.requests->post({.url = endpoint, .form = *form, .asker = client},
                          [this, reply, client](const Result<http::Fetched>& fetched) {
                            const int status = fetched ? fetched->head.status : 0;
                            if (status != 200 && (status < 400 || status >= 500))
                              return reply.send(unavailable());
                            if (status != 200) failures.spend(client, Clock::now());
                            http::Response response =
                                http::make_response(status, "application/json", fetched->body);
                            response.headers.add("Cache-Control", "no-store");
                            reply.send(std::move(response));
                          });
  }

  static http::Response unavailable() {
    return oauth_error(503, "temporarily_unavailable", "the issuer is out of reach");
  }

  const FrontConfiguration& front;
  Issuer& issuer;
  Authenticator& authenticator;
  Resources resources{front};
  RateLimiter failures{front.settings.limits.failures_per_minute};
  std::optional<SignInAdapter> adapter;
};

OAuthPages::OAuthPages(const FrontConfiguration& configuration, Issuer* issuer, Authenticator& authenticator)
    : pages_(issuer != nullptr ? std::make_unique<Pages>(configuration, *issuer, authenticator) : nullptr) {}

OAuthPages::~OAuthPages() = default;

bool OAuthPages::covers(std::string_view path) const {
  if (!pages_) return false;
  return path.starts_with(Resources::kMetadataPath) ||
         (pages_->adapter && (path.starts_with(kServerMetadataPath) || path.starts_with("/oauth/")));
}

void OAuthPages::screen(const http::Request& request, const http::Reply& reply,
                        const std::function<void()>& proceed) {
  if (request.head.method != "POST" || !pages_->adapter) return handle(request, reply);
  if (has_small_body(request.head)) return proceed();
  reply.send(oauth_error(413, "invalid_request", "the body needs a Content-Length of at most 32 KiB"));
}

void OAuthPages::handle(const http::Request& request, const http::Reply& reply) {
  pages_->answer(request, reply, true);
}

}  // namespace bulkhead::serve
