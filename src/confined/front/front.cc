#include "confined/front/front.h"

#include <algorithm>
#include <utility>

#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostProofsRemembered = 1'000'000;

// Origins have been checked, so the browser may send whatever it asks to.
http::Response preflight(const http::Head& head) {
  http::Response response{.status = 204};
  response.headers.add("Access-Control-Allow-Methods", "GET, POST, DELETE");
  response.headers.add("Access-Control-Allow-Headers", head.headers.get("Access-Control-Request-Headers"));
  response.headers.add("Access-Control-Max-Age", "600");
  return response;
}

// The NAME of /mcp/NAME, which is empty for /mcp itself. Nothing for any other path.
std::optional<std::string> server_in(std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  if (path == "/mcp") return "";
  if (!path.starts_with("/mcp/") || path == "/mcp/") return std::nullopt;
  return std::string(path.substr(5));
}

}  // namespace

Front::Front(EventLoop& loop, FrontConfiguration configuration, FrontServices services)
    : loop_(loop),
      configuration_(std::move(configuration)),
      services_(std::move(services)),
      authenticator_(configuration_, services_.issuer.get(), metrics_),
      oauth_pages_(configuration_, services_.issuer.get(), authenticator_),
      requests_(settings_.limits.requests_per_minute),
      pool_(loop, settings_, configuration_.servers, metrics_, services_.launcher),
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
  options.is_proxy = std::bind_front(&Authenticator::is_proxy, &authenticator_);
  options.request_time = std::chrono::seconds(limits.request_seconds);
  options.tls = configuration_.tls;
  options.screen = std::bind_front(&Front::screen, this);
  options.on_status = [this](int status) { ++metrics_.responses[status]; };
  return options;
}

void Front::screen(http::Request& request, const http::Reply& reply, const Proceed& proceed) {
  const http::Head& head = request.head;
  if (head.method == "OPTIONS") return reply.send(preflight(head));
  if (oauth_pages_.covers(head.path())) return oauth_pages_.screen(request, reply, proceed);
  const auto server = server_in(head.path());
  if (!server) {
    const bool health = head.path() == "/healthz" && (head.method == "GET" || head.method == "HEAD");
    return reply.send(health ? http::text_response(200, "ok")
                             : http::text_response(404, "not found; each server is at /mcp/NAME"));
  }
  const auto admission = std::make_shared<Admission>(Admission{.server = *server});
  request.context = admission;
  authenticator_.check(head, request.peer, *server,
                       [this, admission, reply, proceed](Authenticator::Outcome caller) {
                         if (!caller) return reply.send(std::move(caller).error());
                         if (reply.open()) admit(*admission, *caller, reply, proceed);
                       });
}

void Front::admit(Admission& admission, const Authenticated& caller, const http::Reply& reply,
                  const Proceed& proceed) {
  if (caller.proof && !use_once(*caller.proof)) return reply.send(authenticator_.replayed(admission.server));
  const auto now = Clock::now();
  admission.identity = caller.identity;
  const std::string& user = admission.identity->user;
  if (const int64_t wait = requests_.seconds_to_wait(user, now)) {
    return reply.send(too_many_requests("serve.limits.requests_per_minute", wait));
  }
  requests_.spend(user, now);
  if (admission.server.empty()) {
    const auto may_use = [&](const std::string& server) {
      return permit_for(settings_.auth, *admission.identity, server).server;
    };
    if (std::ranges::none_of(configuration_.servers, may_use)) return reply.send(forbid(admission, {}));
    return proceed();
  }
  if (!holds(configuration_.servers, admission.server))
    return reply.send(http::text_response(404, "there is no such server"));
  admission.permit = permit_for(settings_.auth, *admission.identity, admission.server);
  if (!admission.permit.server) return reply.send(forbid(admission, {}));
  proceed();
}

// The one place where a DPoP proof is recorded. With too many to remember, a replay cannot be ruled out.
bool Front::use_once(const UsedProof& proof) {
  const int64_t now = unix_milliseconds() / 1000;
  for (; !proofs_by_age_.empty() && proofs_by_age_.front().expires <= now; proofs_by_age_.pop_front()) {
    used_proofs_.erase(proofs_by_age_.front().key);
  }
  if (used_proofs_.size() >= kMostProofsRemembered || !used_proofs_.insert(proof.key).second) return false;
  proofs_by_age_.push_back(proof);
  return true;
}

void Front::handle(http::Request request, const http::Reply& reply) {
  if (oauth_pages_.covers(request.head.path())) return oauth_pages_.handle(request, reply);
  const auto admission = std::static_pointer_cast<const Admission>(request.context);
  endpoint_.handle(std::move(request), reply, admission);
}

http::Response Front::forbid(const Admission& admission, const Need& need) {
  auto [reason, response] =
      authenticator_.forbid(*admission.identity, admission.server, admission.server, need);
  record(admission, {.reason = reason, .rule = "auth.access"});
  return response;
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
