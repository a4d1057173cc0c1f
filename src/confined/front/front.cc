#include "confined/front/front.h"

#include <utility>

#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr std::string_view kEndpointPrefix = "/mcp/";
constexpr std::string_view kMetadataPath = "/.well-known/oauth-protected-resource";

// Origins have been checked, so the browser may send whatever it asks to.
http::Response preflight(const http::Head& head) {
  http::Response response{.status = 204};
  response.headers.add("Access-Control-Allow-Methods", "GET, POST, DELETE");
  response.headers.add("Access-Control-Allow-Headers", head.headers.get("Access-Control-Request-Headers"));
  response.headers.add("Access-Control-Max-Age", "600");
  return response;
}

Admission& admission_of(const http::Request& request) {
  return *static_cast<Admission*>(request.context.get());
}

}  // namespace

Front::Front(EventLoop& loop, FrontConfiguration configuration, FrontServices services)
    : loop_(loop),
      configuration_(std::move(configuration)),
      services_(std::move(services)),
      authenticator_(settings_.auth, configuration_.origin, services_.keys.get(),
                     configuration_.token_digest),
      requests_(settings_.limits.requests_per_minute),
      failures_(settings_.limits.failures_per_minute),
      pool_(loop, settings_.limits, metrics_, services_.launcher),
      endpoint_(pool_, {.record = std::bind_front(&Front::record, this),
                        .forbid = std::bind_front(&Front::forbid, this)}),
      server_(loop, std::move(configuration_.listener.socket), server_options(),
              std::bind_front(&Front::handle, this)) {
  for (const std::string& server : configuration_.servers) metrics_.servers[server] = {};
  if (!configuration_.metrics_listener) return;
  http::ServerOptions options{
      .any_host = !configuration_.metrics_listener->loopback, .limits = {.body = 0}, .connections = 32};
  options.hosts.push_back(configuration_.metrics_listener->host);
  metrics_server_.emplace(loop, std::move(configuration_.metrics_listener->socket), options,
                          [this](const http::Request& request, const http::Reply& reply) {
                            if (request.head.path() != "/metrics")
                              return reply.send(http::text_response(404, "see /metrics"));
                            reply.send(http::make_response(200, "text/plain; version=0.0.4",
                                                           metrics_.render(server_.connection_count())));
                          });
}

http::ServerOptions Front::server_options() {
  const policy::ServeLimits& limits = settings_.limits;
  http::ServerOptions options;
  const net::Url url = *net::parse_url(configuration_.origin);
  const std::string public_host = url.host.contains(':') ? fmt::format("[{}]", url.host) : url.host;
  for (const std::string& host : {public_host, configuration_.listener.host}) {
    if (host != "0.0.0.0" && host != "[::]") options.hosts.push_back(host);
  }
  options.hosts.insert(options.hosts.end(), settings_.hosts.begin(), settings_.hosts.end());
  options.origins = settings_.origins;
  options.origins.push_back(configuration_.origin);
  for (const char* name : {"localhost", "127.0.0.1", "[::1]"}) {
    options.origins.push_back(
        fmt::format("{}://{}:{}", configuration_.tls ? "https" : "http", name, configuration_.listener.port));
  }
  options.open_paths = {"/healthz"};
  options.hosts_hint = "; add it to serve.hosts in the policy";
  options.origins_hint = "; add it to serve.origins in the policy";
  options.shared_with_origins = "Mcp-Session-Id, WWW-Authenticate, Retry-After";
  options.limits.head = limits.header;
  options.limits.body = limits.body;
  options.connections = limits.connections;
  options.connections_per_peer = limits.connections_per_address;
  options.request_time = std::chrono::seconds(limits.request_seconds);
  options.tls = configuration_.tls;
  options.screen = std::bind_front(&Front::screen, this);
  options.on_status = [this](int status) { ++metrics_.responses[status]; };
  return options;
}

void Front::screen(http::Request& request, const http::Reply& reply, const Proceed& proceed) {
  const http::Head& head = request.head;
  if (head.method == "OPTIONS") return reply.send(preflight(head));
  if (!head.path().starts_with(kEndpointPrefix)) return reply.send(public_page(head));
  std::string_view server = head.path().substr(kEndpointPrefix.size());
  if (server.ends_with('/')) server.remove_suffix(1);
  request.context = std::make_shared<Admission>(Admission{.server = std::string(server)});
  admit(request, reply, proceed, true);
}

void Front::admit(const http::Request& request, const http::Reply& reply, const Proceed& proceed,
                  bool may_wait) {
  Admission& admission = admission_of(request);
  const auto now = Clock::now();
  const int64_t penalty = failures_.seconds_to_wait(request.peer, now);
  const auto identity = authenticator_.check(request.head, admission.server);
  if (!identity) {
    // Only failures are slowed, so that nobody can lock out the users who share their address.
    if (penalty > 0) return reply.send(too_many_requests("serve.limits.failures_per_minute", penalty));
    if (may_wait) failures_.spend(request.peer, now);
    if (may_wait && identity.error().needs_keys) {
      return services_.keys->refresh([this, request, reply, proceed] {
        if (reply.open()) admit(request, reply, proceed, false);
      });
    }
    ++metrics_.refusals["auth"];
    const Strings scopes = scopes_for(settings_.auth, nullptr, admission.server, {});
    return reply.send(
        authenticator_.challenge(identity.error(), net::percent_encode(admission.server), scopes));
  }
  admission.identity = *identity;
  const std::string& user = admission.identity->user;
  if (const int64_t wait = requests_.seconds_to_wait(user, now)) {
    return reply.send(too_many_requests("serve.limits.requests_per_minute", wait));
  }
  requests_.spend(user, now);
  if (!holds(configuration_.servers, admission.server))
    return reply.send(http::text_response(404, "there is no such server"));
  admission.permit = permit_for(settings_.auth, *admission.identity, admission.server);
  if (!admission.permit.server) return reply.send(forbid(admission, {}));
  proceed();
}

void Front::handle(http::Request request, const http::Reply& reply) {
  const auto admission = std::static_pointer_cast<const Admission>(request.context);
  endpoint_.handle(std::move(request), reply, admission);
}

http::Response Front::public_page(const http::Head& head) const {
  const std::string_view path = head.path();
  if (head.method == "GET" || head.method == "HEAD") {
    if (path == "/healthz") return http::text_response(200, "ok");
    if (services_.keys && path == kMetadataPath) {
      return http::make_response(200, "application/json", authenticator_.resource_metadata("", {}));
    }
    for (const std::string& server : configuration_.servers) {
      if (!services_.keys || path != fmt::format("{}{}{}", kMetadataPath, kEndpointPrefix, server)) continue;
      const Strings scopes = scopes_for(settings_.auth, nullptr, server, {});
      return http::make_response(200, "application/json", authenticator_.resource_metadata(server, scopes));
    }
  }
  return http::text_response(404, "not found; each server is at /mcp/NAME");
}

http::Response Front::forbid(const Admission& admission, const Need& need) {
  const Identity& identity = *admission.identity;
  Strings scopes = scopes_for(settings_.auth, &identity, admission.server, need);
  const std::string reason = fmt::format("the token does not allow {}; {}", need.describe(),
                                         scopes.empty() ? "the operator can add an [[auth.access]] rule"
                                                        : "it needs the scope " + join(scopes, " "));
  record(admission, {.reason = reason, .rule = "auth.access"});
  // The client's next token has exactly the scopes named here, so they include those that it already holds.
  // MCP keeps offline_access out of challenges: it is for the client to add.
  for (const std::string& held : scopes.empty() ? Strings() : identity.scopes) {
    if (held != "offline_access" && !holds(scopes, held)) scopes.push_back(held);
  }
  return authenticator_.challenge({403, "insufficient_scope", reason}, admission.server, scopes);
}

http::Response Front::too_many_requests(const std::string& rule, int64_t seconds) {
  ++metrics_.refusals[rule];
  http::Response response = http::text_response(429, fmt::format("too many requests ({})", rule));
  response.headers.add("Retry-After", std::to_string(seconds));
  return response;
}

void Front::record(const Admission& admission, const Refusal& refused) {
  ++metrics_.refusals[refused.rule];
  services_.record({.kind = EventKind::message,
                    .verdict = Verdict::refuse,
                    .subject = admission.server,
                    .rule = Rule::named(refused.rule),
                    .reason = refused.reason},
                   admission.identity->user);
}

void Front::drain(const std::function<void()>& on_done) {
  if (drain_deadline_.pending()) return;
  const auto finish = [this, on_done] {
    pool_.end_all("bulkhead serve is shutting down");
    on_done();
  };
  drain_deadline_ = Timer(loop_, std::chrono::seconds(settings_.limits.drain_seconds), finish);
  server_.drain(finish);
  pool_.end_listening();
}

}  // namespace bulkhead::serve
