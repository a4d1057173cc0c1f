#include "confined/front/front.h"

#include <algorithm>
#include <utility>

#include "confined/replica/unserved.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr auto kBalancerGrace = std::chrono::seconds(1);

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
      accounts_(loop, configuration_, authenticator_, services_.helper_launcher, services_.record),
      requests_(settings_.limits.requests_per_minute),
      pool_(loop, settings_, configuration_.servers, metrics_, services_.launcher),
      endpoint_(pool_, {.record = std::bind_front(&Front::record, this),
                        .forbid = std::bind_front(&Front::forbid, this)}),
      dispatcher_(loop, std::move(services_.records), dispatcher_settings(), local_serving()),
      server_(loop, std::move(configuration_.listener.socket), server_options(),
              std::bind_front(&Front::handle, this, From::client)) {
  for (const std::string& server : configuration_.servers) metrics_.servers[server] = {};
  if (configuration_.link_listener) {
    link_server_.emplace(loop, std::move(configuration_.link_listener->socket), link_options(),
                         std::bind_front(&Front::handle, this, From::replica));
  }
  if (configuration_.metrics_listener) serve_metrics();
}

Dispatcher::Settings Front::dispatcher_settings() const {
  using std::chrono::seconds;
  const policy::ServeLimits& limits = settings_.limits;
  return {configuration_.link_tls, seconds(limits.lease_seconds), seconds(limits.idle_seconds),
          seconds(limits.drain_seconds)};
}

Dispatcher::Local Front::local_serving() {
  return {.serve = std::bind_front(&Front::serve_here, this),
          .has_open_calls = std::bind_front(&Pool::has_open_calls, &pool_),
          .has_sandbox = std::bind_front(&Pool::has_sandbox, &pool_),
          .release = std::bind_front(&Pool::release, &pool_),
          .on_broken = services_.give_up};
}

void Front::serve_metrics() {
  http::ServerOptions options{
      .any_host = !configuration_.metrics_listener->loopback, .limits = {.body = 0}, .connections = 32};
  options.hosts.push_back(configuration_.metrics_listener->host);
  metrics_server_.emplace(
      loop_, std::move(configuration_.metrics_listener->socket), options,
      [this](const http::Request& request, const http::Reply& reply) {
        if (request.head.path() != "/metrics") return reply.send(http::text_response(404, "see /metrics"));
        reply.send(http::make_response(200, "text/plain; version=0.0.4",
                                       metrics_.render(server_.connection_count(), dispatcher_.counts())));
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
  options.open_paths = {"/healthz", "/readyz"};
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

// Only a replica can complete the handshake. Its requests are authenticated again all the same.
http::ServerOptions Front::link_options() {
  http::ServerOptions options = server_options();
  options.tls = configuration_.link_tls->server();
  options.limits.head += 1024;  // Forwarding writes the head anew, and may make it a little longer.
  options.limits.fields += 3;
  // Otherwise one client's failures would count against all whose requests that replica forwards.
  options.screen = [this](http::Request& request, const http::Reply& reply, const Proceed& proceed) {
    request.peer = request.head.headers.get(kPeerHeader);
    screen(request, reply, proceed);
  };
  options.connections_per_peer = options.connections;
  options.on_status = nullptr;  // The replica that answers the client counts it.
  return options;
}

http::Response Front::status_page(const http::Head& head) const {
  const bool reads = head.method == "GET" || head.method == "HEAD";
  if (!reads || (head.path() != "/healthz" && head.path() != "/readyz"))
    return http::text_response(404, "not found; each server is at /mcp/NAME, and all of them at /mcp");
  if (head.path() == "/healthz") return http::text_response(200, "ok");
  if (is_draining_) return http::text_response(503, "shutting down");
  // A later outage leaves it ready: it hits all replicas alike, and clients are better off with a reason.
  return dispatcher_.has_connected() ? http::text_response(200, "ok")
                                     : http::text_response(503, "the database has not been reached yet");
}

void Front::screen(http::Request& request, const http::Reply& reply, const Proceed& proceed) {
  const http::Head& head = request.head;
  if (head.method == "OPTIONS") return reply.send(preflight(head));
  if (oauth_pages_.covers(head.path())) return oauth_pages_.screen(request, reply, proceed);
  const bool is_account = AccountRoutes::covers(head.path());
  if (is_account && AccountRoutes::refuses_body(head, reply)) return;
  const auto server = is_account ? AccountRoutes::api_server_in(head.path()) : server_in(head.path());
  if (!server) return is_account ? proceed() : reply.send(status_page(head));
  const auto arrival = std::make_shared<Arrival>(
      Arrival{.server = *server, .serve = is_account ? &Front::serve_account : &Front::serve_mcp});
  request.context = arrival;
  auto checked = [this, arrival, reply, proceed](Authenticator::Outcome caller) {
    if (!caller) return reply.send(std::move(caller).error());
    arrival->caller = *std::move(caller);
    if (reply.open() && !refuses_for_rate(arrival->caller.identity->user, reply)) proceed();
  };
  if (is_account && server->empty()) return authenticator_.check_any(head, request.peer, std::move(checked));
  authenticator_.check(head, request.peer, *server, std::move(checked));
}

void Front::handle(From from, http::Request request, const http::Reply& reply) {
  if (oauth_pages_.covers(request.head.path())) return oauth_pages_.handle(request, reply);
  if (!request.context) return accounts_.serve_page(std::move(request), reply);
  const auto identity = static_cast<const Arrival*>(request.context.get())->caller.identity;
  dispatcher_.dispatch(identity->user, std::move(request), reply, from);
}

bool Front::refuses_for_rate(const std::string& user, const http::Reply& reply) {
  const int64_t wait = requests_.seconds_to_wait(user, Clock::now());
  if (wait == 0) return false;
  const std::string rule = "serve.limits.requests_per_minute";
  ++metrics_.refusals[rule];
  http::Response response = http::text_response(429, fmt::format("too many requests ({})", rule));
  response.headers.add("Retry-After", std::to_string(wait));
  reply.send(std::move(response));
  return true;
}

void Front::serve_here(http::Request request, const http::Reply& reply,
                       std::shared_ptr<UserRecords> records) {
  const auto arrival = std::static_pointer_cast<const Arrival>(request.context);
  const auto& [identity, proof] = arrival->caller;
  if (refuses_for_rate(identity->user, reply)) return;
  const std::string key = proof ? "proof/" + proof->key : "";
  // It was fresh when the head came. The body or a move may have taken so long that its use is forgotten.
  if (proof && (records->find(key) != nullptr || proof->expires <= unix_milliseconds() / 1000))
    return reply.send(authenticator_.replayed(arrival->server));
  requests_.spend(identity->user, Clock::now());
  if (!proof) return (this->*arrival->serve)(*arrival, std::move(request), reply, std::move(records));

  records->put(key, "", proof->expires);
  records->when_stored([this, arrival, request = std::move(request), reply,
                        weak = std::weak_ptr(records)](const Result<>& stored) mutable {
    if (!stored) return reply.send(unavailable_response(request.body, stored.error().message));
    if (reply.open()) (this->*arrival->serve)(*arrival, std::move(request), reply, weak.lock());
  });
}

void Front::serve_mcp(const Arrival& arrival, http::Request request, const http::Reply& reply,
                      std::shared_ptr<UserRecords> records) {
  const auto admission = std::make_shared<Admission>(Admission{
      .server = arrival.server, .identity = arrival.caller.identity, .records = std::move(records)});
  const auto permit_of = [&](const std::string& server) {
    return permit_for(settings_.auth, *admission->identity, server);
  };
  if (!arrival.server.empty() && !holds(configuration_.servers, arrival.server))
    return reply.send(http::text_response(404, "there is no such server"));
  admission->permit = permit_of(arrival.server);
  const bool is_allowed = arrival.server.empty()
                              ? std::ranges::any_of(configuration_.servers, &Permit::server, permit_of)
                              : admission->permit.server;
  if (!is_allowed) return reply.send(forbid(*admission, {}));
  endpoint_.handle(std::move(request), reply, admission);
}

// NOLINTBEGIN(performance-unnecessary-value-param): Arrival::serve has this type.
void Front::serve_account(const Arrival& arrival, http::Request request, const http::Reply& reply,
                          std::shared_ptr<UserRecords> /*records*/) {
  accounts_.serve_api(request, reply, arrival.server, *arrival.caller.identity);
}
// NOLINTEND(performance-unnecessary-value-param)

http::Response Front::forbid(const Admission& admission, const Need& need) {
  const Admission to_entry{need.server.empty() ? admission.server : need.server, admission.identity};
  auto [reason, response] =
      authenticator_.forbid(*admission.identity, admission.server, to_entry.server, need);
  record(to_entry, {.reason = reason, .rule = "auth.access"});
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
  if (std::exchange(is_draining_, true)) return;
  const auto finish = [this, on_done] {
    drain_deadline_.cancel();
    dispatcher_.finish("bulkhead serve is shutting down", on_done);
  };
  drain_deadline_ = Timer(loop_, std::chrono::seconds(settings_.limits.drain_seconds), finish);
  if (!link_server_) {
    server_.drain(finish);
    return pool_.end_listening();
  }
  const auto one_drained = [finish, left = std::make_shared<int>(2)] {
    if (--*left == 0) finish();
  };
  server_.drain(one_drained, kBalancerGrace);
  dispatcher_.hand_over(
      [this, one_drained] { link_server_->drain(one_drained, kLinkIdleTime + kBalancerGrace); });
}

}  // namespace bulkhead::serve
