#include "host/oauth/oauth_http.h"

#include <chrono>

#include "model/mcp/handshake.h"

namespace bulkhead::auth {
namespace {

constexpr int kMostRedirects = 3;

// A fetcher gives up by itself well before this.
constexpr std::chrono::seconds kFetcherTime{60};

}  // namespace

std::string describe(const FetchReply& reply) {
  const auto& [code, description] = reply.error;
  const std::string wait =
      reply.retry_seconds > 0 ? fmt::format("; it asks for a wait of {} seconds", reply.retry_seconds) : "";
  if (code.empty()) {
    return fmt::format("HTTP status {}{}{}", reply.status,
                       reply.status < 300 && !reply.is_json_object ? " without a JSON object" : "", wait);
  }
  return visible(code, 100) +
         (description.empty() ? "" : fmt::format(" (\"{}\")", visible(description, 200))) + wait;
}

Result<FetchAnswer> OAuthHttp::ask_fetcher(const FetchRequest& request) const {
  ipc::Channel fetcher = TRY(spawner_.start_fetcher(network_.ca.paths()));
  fetcher.set_deadline(std::chrono::steady_clock::now() + kFetcherTime);
  TRY(fetcher.send<FetchRequest>(request));
  return fetcher.receive<FetchAnswer>(kFetchMessageLimit);
}

Result<FetchReply> OAuthHttp::send(FetchRequest request) const {
  const auto reach = reach_of(server_, request.url);
  if (!reach) return fail("refused a request for {}'s login: {}", server_.name, reach.error().message);
  if (!request.headers.find("Accept")) request.headers.add("Accept", "application/json");
  request.may_be_private = *reach == net::Reach::private_too;
  request.network = network_;

  Result<FetchAnswer> answer = ask_fetcher(request);
  spawner_.stop();
  if (answer && *answer) return **std::move(answer);
  const FetchError failure = answer ? answer->error() : FetchError{answer.error()};
  if (failure.address_refused && !request.may_be_private) {
    return fail("{} (rule: private_hosts). To allow it, run: {}", visible(failure.error.message),
                private_host_fix(server_, request.url));
  }
  return fail("cannot reach {}: {}", request.url.origin(), visible(failure.error.message));
}

Result<FetchReply> OAuthHttp::get(net::Url url, DocumentKind wanted) const {
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    FetchRequest request{.method = "GET", .url = url, .wanted = wanted};
    if (url.origin() == server_.url.origin()) request.headers = server_.headers;
    FetchReply reply = TRY(send(std::move(request)));
    if (reply.status / 100 != 3 || reply.location.empty()) return reply;
    auto next = net::resolve_url(url, reply.location);
    if (!next) return fail("refused a redirect from {}: {}", url.origin(), next.error().message);
    url = *std::move(next);
  }
  return fail("{} redirects too often", url.origin());
}

Result<FetchReply> OAuthHttp::post(const net::Url& url, const http::Headers& headers, std::string body,
                                   DocumentKind wanted) const {
  return send({.method = "POST", .url = url, .headers = headers, .body = std::move(body), .wanted = wanted});
}

Result<std::optional<Challenge>> OAuthHttp::request_challenge() const {
  FetchRequest listen{.method = "GET", .url = server_.url, .headers = server_.headers};
  listen.headers.set("Accept", "application/json, text/event-stream");
  http::Headers headers = listen.headers;
  headers.set("Content-Type", "application/json");
  headers.set("MCP-Protocol-Version", mcp::kModernVersion);
  headers.set("Mcp-Method", mcp::name_of(mcp::Method::server_discover));

  FetchReply reply =
      TRY(post(server_.url, headers, mcp::make_discover("0", mcp::discover_params({})), DocumentKind::none));
  // An HTTP+SSE server takes only GET at its URL.
  if (reply.status == 404 || reply.status == 405) reply = TRY(send(std::move(listen)));
  if (reply.status != 401) return std::nullopt;
  return std::move(reply.challenge);
}

}  // namespace bulkhead::auth
