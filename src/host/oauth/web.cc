#include "host/oauth/web.h"

#include "lib/base/hash.h"
#include "lib/base/process.h"
#include "lib/http/http_client.h"
#include "lib/http/sse.h"
#include "lib/ipc/channel.h"
#include "lib/sandbox/confine_self.h"

namespace bulkhead::auth {
namespace {

constexpr std::chrono::seconds kRequestTime{30};
constexpr size_t kLargestDocument = 1 << 20;
constexpr int kMostRedirects = 3;

Result<Json> exchange_confined(const http::Outgoing& request, const net::Settings& settings) {
  TRY(sandbox::confine_self(sandbox::Rights::dial, settings.ca.paths()));
  http::Client client(settings);
  http::Incoming response = TRY(client.send(request));
  const http::Head& head = response.head();
  std::string body;
  if (head.headers.media_type() != http::kEventStreamType) {
    body = TRY(response.read_all(kLargestDocument, request.deadline));
  }
  return JsonObject{{"status", head.status},
                    {"location", to_base64(head.headers.get("Location"))},
                    {"challenges", to_base64(challenges_of(head.headers))},
                    {"body", to_base64(body)}};
}

Result<Json> exchange_in_child(const http::Outgoing& request, const net::Settings& settings,
                               const Environment& environment) {
  auto ends = TRY(ipc::Channel::make_pair());
  const Process child = TRY(fork_process({ends.second.fd()}, [&] {
    environment.erase();
    Result<Json> answer = exchange_confined(request, settings);
    if (!answer)
      answer = JsonObject{{"error", visible(answer.error().message)}, {"code", answer.error().code}};
    return ends.second.send_json(*answer) ? 0 : 1;
  }));
  ends.second.close();
  ipc::Channel::Letter letter = TRY(ends.first.receive_json());
  if (const std::string error = string_member(letter.body, "error"); !error.empty()) {
    return Failure(Error{visible(error), static_cast<int>(integer_member(letter.body, "code"))});
  }
  return std::move(letter.body);
}

}  // namespace

std::string challenges_of(const http::Headers& headers) {
  Strings values;
  for (const http::Header& field : headers.fields) {
    if (equal_ignoring_case(field.name, "WWW-Authenticate")) values.push_back(field.value);
  }
  return join(values, ", ");
}

std::string WebAnswer::describe() const {
  const std::string error = string_member(json, "error");
  const std::string detail = string_member(json, "error_description");
  if (error.empty())
    return fmt::format("HTTP status {}{}", status, status < 300 ? " without a JSON object" : "");
  return visible(error, 100) + (detail.empty() ? "" : fmt::format(" (\"{}\")", visible(detail, 200)));
}

Result<WebAnswer> Web::send(std::string_view method, const net::Url& url, http::Headers headers,
                            std::string_view body) const {
  const auto reach = reach_of(site_, url);
  if (!reach) return fail("refused a request for {}'s login: {}", site_.name, reach.error().message);
  if (!headers.find("Accept")) headers.add("Accept", "application/json");
  const http::Outgoing request{std::string(method),           url, std::move(headers), body, *reach,
                               net::deadline_in(kRequestTime)};

  const Result<Json> answer = exchange_in_child(request, settings_, environment_);
  if (!answer && answer.error().code == EACCES && *reach == net::Reach::public_only) {
    return fail("{} (rule: private_hosts). To allow it, run: {}", answer.error().message,
                private_host_fix(site_, url));
  }
  if (!answer) return fail("cannot reach {}: {}", url.origin(), answer.error().message);
  const auto part = [&](std::string_view key) {
    return from_base64(string_member(*answer, key)).value_or("");
  };
  return WebAnswer{static_cast<int>(integer_member(*answer, "status")),
                   parse_json(part("body")).value_or(Json()), part("location"), part("challenges")};
}

Result<WebAnswer> Web::get(net::Url url) const {
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    const bool own = url.origin() == site_.url.origin();
    WebAnswer answer = TRY(send("GET", url, own ? site_.headers : http::Headers(), ""));
    if (answer.status / 100 != 3 || answer.location.empty()) return answer;
    auto next = net::resolve_url(url, answer.location);
    if (!next) return fail("refused a redirect from {}: {}", url.origin(), next.error().message);
    url = *std::move(next);
  }
  return fail("{} redirects too often", url.origin());
}

Result<WebAnswer> Web::post(const net::Url& url, const http::Headers& headers, std::string_view body) const {
  return send("POST", url, headers, body);
}

Result<std::optional<Challenge>> Web::provoke_challenge() const {
  constexpr std::string_view kDiscover =
      R"({"jsonrpc":"2.0","id":0,"method":"server/discover","params":{"_meta":{)"
      R"("io.modelcontextprotocol/protocolVersion":"2026-07-28",)"
      R"("io.modelcontextprotocol/clientCapabilities":{}}}})";
  http::Headers headers = site_.headers;
  headers.set("Accept", "application/json, text/event-stream");
  http::Headers post_headers = headers;
  post_headers.set("Content-Type", "application/json");
  post_headers.set("MCP-Protocol-Version", "2026-07-28");
  post_headers.set("Mcp-Method", "server/discover");

  WebAnswer answer = TRY(send("POST", site_.url, post_headers, kDiscover));
  // An HTTP+SSE server takes only GET at its URL.
  if (answer.status == 404 || answer.status == 405) answer = TRY(send("GET", site_.url, headers, ""));
  if (answer.status != 401) return std::nullopt;
  return parse_challenge(answer.challenges);
}

}  // namespace bulkhead::auth
