#include "confined/egress/http_relay.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "confined/egress/host_question.h"
#include "confined/egress/local_answer.h"
#include "confined/egress/message_reader.h"
#include "confined/egress/pump.h"
#include "confined/egress/replies.h"
#include "confined/egress/request_screen.h"
#include "confined/egress/seen_request.h"
#include "confined/egress/swap.h"

namespace bulkhead::egress {
namespace {

constexpr std::chrono::minutes kRequestTime{5};
constexpr std::chrono::seconds kLingerTime{2};

// Empty if the request names none; not normal if it names something else than a host.
std::string host_of(const http::Head& request) {
  const std::string_view written = request.headers.get("Host");
  const auto named = net::parse_host_port(written);
  return named ? named->host : std::string(written);
}

// Empty if the request keeps to the connection's host.
std::string objection_to(const http::Head& request, const Route& route) {
  if (request.method == "CONNECT" || !(request.target.starts_with('/') || request.target == "*"))
    return "a request may not ask the host to act as a proxy";
  const std::string host = host_of(request);
  if (host == route.host || (is_localhost(host) && is_localhost(route.host)) ||
      (host.empty() && net::parse_address(route.host)))
    return "";
  return fmt::format("a request on this connection named another host, \"{}\"", visible(host, 300));
}

// A host that disagreed with us on where a request ends could take the next, secret and all, for its body.
void remove_ambiguous_framing(http::Headers& headers) {
  std::erase_if(headers.fields, [](const http::Header& field) {
    return equal_ignoring_case(field.name, "Content_Length") ||
           equal_ignoring_case(field.name, "Transfer_Encoding");
  });
  // A front proxy strips whatever Connection names.
  Strings kept;
  for (const char* option : {"close", "keep-alive", "Upgrade"}) {
    if (headers.lists("Connection", option)) kept.emplace_back(option);
  }
  headers.remove("Connection");
  if (!kept.empty()) headers.add("Connection", join(kept, ", "));
}

// Closing with bytes unread would reset the connection, and the client could lose our answer.
void linger(net::Stream& client) {
  std::array<char, 16384> unwanted{};
  for (const auto deadline = net::deadline_in(kLingerTime); net::milliseconds_until(deadline) > 0;) {
    if (client.read(unwanted, deadline).value_or(0) == 0) return;
  }
}

void refuse_request(net::Stream& client, int status, std::string_view why) {
  send_refusal(client, status, why);
  linger(client);
}

std::optional<http::Head> read_first_request(const Proxy& proxy, MessageReader& requests, net::Stream& client,
                                             const Route& route) {
  const net::Deadline deadline = net::deadline_in(kRequestTime);
  const std::string_view start = requests.peek(deadline).value_or("");
  if (start.empty()) return std::nullopt;
  // Another protocol's greeting would leave the parser waiting for a blank line that never comes.
  const size_t line_end = start.find('\n');
  const bool foreign = line_end != std::string_view::npos && !start.substr(0, line_end).contains(" HTTP/1.");
  auto request = foreign ? fail("it is another protocol") : requests.read_head(deadline);
  if (request) return *std::move(request);
  const std::string why = fmt::format(
      "only TLS and HTTP/1.1 can be held to a host's name, and this is neither: {}", request.error().message);
  proxy.reporter.refused(route.host, route.port, RuleId::hosts, why);
  refuse_request(client, 400, why);
  return std::nullopt;
}

// A request that may be sent, with the rules by which it was judged.
struct Admitted {
  http::Head request;
  std::shared_ptr<const LiveRules::InForce> rules;
  Admission admission;
};

// The requests of one connection. Replies carries the other direction. The host is dialled once a request
// has been admitted.
class Relay {
 public:
  Relay(const Proxy& proxy, net::Stream& client, MessageReader& requests, const Route& route)
      : proxy_(proxy), client_(client), requests_(requests), route_(route) {}

  void run(http::Head first) {
    for (Result<http::Head> request = std::move(first);; request = requests_.read_head()) {
      seen_ = request ? seen_request(*request, proxy_.rules.now()->values) : SeenRequest();
      if (!request) return refuse(400, request.error().message);
      path_ = request->path();
      if (const std::string why = objection_to(*request, route_); !why.empty()) return refuse(421, why);
      is_cleared_ = is_continued_ = false;
      if (const auto login = proxy_.logins.addressed_by(route_, *request)) return refresh(*login, *request);
      proxy_.logins.take_up_tokens(route_);
      auto admitted = admit(*request);
      if (!admitted || !connect(*request) || !forward(*std::move(admitted))) return;
      const auto more = requests_.peek();
      if (more && !more->empty()) continue;
      if (more && !replies_->idle()) return upstream_->stream.finish_writing();
      return upstream_->stream.abort();
    }
  }

 private:
  bool is_confidential() const { return client_.secure() || net::is_loopback_host(route_.host); }

  // Waits until every earlier request has its reply, and says whether the client is still to be written to.
  bool may_answer() { return !replies_ || replies_->wait_until_idle() == Replies::State::open; }

  void refuse(int status, std::string_view why) {
    proxy_.reporter.refused(route_.host, route_.port, RuleId::hosts, why, seen_);
    turn_away(status, why);
  }

  void turn_away(int status, std::string_view why) {
    if (may_answer()) refuse_request(client_, status, why);
    if (upstream_) upstream_->stream.abort();
  }

  void report(const Objection& objection) {
    proxy_.reporter.refused(route_.host, route_.port, objection.rule,
                            with_seen_path(objection.why, path_, seen_), seen_);
  }

  void refuse(const http::Head& request, const Objection& objection) {
    if (!objection.asks_for_login) report(objection);
    if (may_answer() && client_.write(answer_to_refused(request, objection))) {
      client_.finish_writing();
      linger(client_);
    }
    if (upstream_) upstream_->stream.abort();
  }

  void refresh(uint32_t login, const http::Head& request) {
    constexpr size_t kLargestRefresh = 65536;
    const auto body = hold_body(request, kLargestRefresh);
    if (!body) return refuse(400, body.error().message);
    proxy_.reporter.requested(route_.host, route_.port, seen_);
    if (may_answer() && client_.write(proxy_.logins.refresh(login, route_, request, *body)))
      client_.finish_writing();
    if (upstream_) upstream_->stream.abort();
  }

  Result<> await_clearance(const http::Head& request) {
    if (!is_cleared_) TRY(proxy_.clearances.await(route_, &request));
    is_cleared_ = true;
    return {};
  }

  // Answers the request itself if it may not be sent. The user is not asked about one that is refused anyway.
  std::optional<Admitted> admit(const http::Head& request) {
    for (;;) {
      Admitted admitted{request, proxy_.rules.now()};
      const auto ask = [&](http::Head own, std::string_view body,
                           const SecretRule& secret) -> Result<std::string> {
        TRY(await_clearance(request));
        return ask_host(proxy_.outbound, route_, client_.secure(), std::move(own), body,
                        {&secret, admitted.rules->values.at(secret.name)});
      };
      auto admission =
          screen_request(admitted.request, {*admitted.rules, route_, is_confidential(), requests_.has_body(),
                                            [&](size_t limit) { return hold_body(request, limit); }, ask});
      if (!admission) {
        refuse(request, admission.error());
        return std::nullopt;
      }
      if (const auto cleared = await_clearance(request); !cleared) {
        turn_away(403, cleared.error().message);
        return std::nullopt;
      }
      // A secret may have been added, narrowed or withdrawn while the request waited.
      if (proxy_.rules.now() != admitted.rules) continue;
      admitted.admission = *std::move(admission);
      return admitted;
    }
  }

  Result<std::string_view> hold_body(const http::Head& request, size_t limit) {
    if (request.headers.lists("Expect", "100-continue") && !std::exchange(is_continued_, true) &&
        may_answer())
      TRY(client_.write("HTTP/1.1 100 Continue\r\n\r\n"));
    return requests_.hold_body(limit, net::deadline_in(kRequestTime));
  }

  bool connect(const http::Head& first) {
    if (upstream_) return true;
    using Carrying = Outbound::Carrying;
    const Carrying plain = first.headers.find("Upgrade") ? Carrying::bytes : Carrying::plain_http;
    auto upstream = proxy_.outbound.connect(route_, client_.secure() ? Carrying::verified_tls : plain);
    if (!upstream) {
      turn_away(502, upstream.error().message);
      return false;
    }
    upstream_.emplace(*std::move(upstream));
    replies_.emplace(upstream_->stream, client_, route_, proxy_.reporter);
    return true;
  }

  // Says whether another request may follow.
  bool forward(Admitted admitted) {
    report_removed(admitted.admission);
    BodyFilter sign_chunks;
    Exchange exchange = rewrite(admitted, sign_chunks);
    const bool wants_upgrade = exchange.wants_upgrade;
    const auto text = http::serialize(admitted.request);
    if (!text) {
      // Not the serializer's words: they might quote a header that now holds the secret.
      refuse(400, "the request cannot be written as HTTP");
      return false;
    }
    proxy_.reporter.requested(route_.host, route_.port, seen_);
    net::Stream& upstream = upstream_->stream;
    if (!replies_->expect(std::move(exchange)) || !upstream.write(*text) ||
        !pass_body(admitted.admission, sign_chunks))
      return false;
    if (!wants_upgrade) return true;
    const Replies::State state = replies_->wait_until_idle();
    if (state == Replies::State::upgraded && upstream.write(requests_.take_rest())) pump(client_, upstream);
    return state == Replies::State::open;
  }

  // A body that is refused on its way is cut short, so the host has no request to carry out.
  bool pass_body(const Admission& admission, const BodyFilter& sign_chunks) {
    std::optional<Objection> objection;
    size_t withheld = 0;
    const auto filter = [&](std::string_view piece) -> Result<std::string> {
      if (admission.watch_body) objection = admission.watch_body(piece);
      if (objection) return fail("it was refused");
      auto passed = sign_chunks ? sign_chunks(piece) : std::string(piece);
      if (!passed) objection = {RuleId::secrets, "a request was cut short: " + passed.error().message};
      if (passed) withheld = withheld + piece.size() - passed->size();
      return passed;
    };
    auto copied =
        requests_.copy_body(upstream_->stream, admission.watch_body || sign_chunks ? filter : BodyFilter());
    // The host would take the start of the next request for the rest of this body.
    if (copied && withheld > 0) {
      objection = {RuleId::secrets, "a request was cut short: its aws-chunked body ends inside a chunk"};
      copied = fail("it was refused");
    }
    if (objection) report(*objection);
    // If it was the host that stopped reading, its reply may still be on the way.
    if (!copied && copied.error().code != EPIPE) upstream_->stream.abort();
    return copied.has_value();
  }

  void report_removed(const Admission& admission) const {
    for (const std::string& header : admission.removed_headers) {
      const std::string place = net::format_host_port(route_.host, route_.port);
      proxy_.reporter.report({EventKind::egress, Verdict::rewrite, place, admission.removed_by,
                              fmt::format("Took the header {} out of a request to {}: it held a credential "
                                          "that is not one of the entry's secrets.",
                                          visible(header, 60), place)});
    }
  }

  Exchange rewrite(Admitted& admitted, BodyFilter& sign_chunks) const {
    http::Head& request = admitted.request;
    http::Headers& headers = request.headers;
    Exchange exchange{.head_only = request.method == "HEAD",
                      .wants_upgrade = headers.lists("Upgrade", "websocket")};
    // After any other upgrade, such as to HTTP/2, the client could name a new host unseen.
    if (exchange.wants_upgrade) {
      headers.set("Upgrade", "websocket");
    } else {
      headers.remove("Upgrade");
    }
    headers.remove("Trailer");
    remove_ambiguous_framing(headers);
    if (is_continued_) headers.remove("Expect");
    const auto& signature = admitted.admission.signature;
    for (const SecretRule& secret : admitted.rules->secrets) {
      if (!secret.applies_to(route_.host, route_.port)) continue;
      const Credential credential{&secret, admitted.rules->values.at(secret.name)};
      std::ranges::move(echoes_of(credential), std::back_inserter(exchange.echoes));
      if (signature && signature->uses(secret)) {
        proxy_.reporter.swapped(route_.host, route_.port, secret.name);
      } else {
        add_credential(request, credential, exchange);
      }
    }
    if (upstream_->forward_proxy != nullptr) address_to_proxy(request, exchange);
    if (!exchange.echoes.empty()) {
      headers.set("Accept-Encoding", "identity");
      headers.remove("Sec-WebSocket-Extensions");
      headers.remove("TE");
    }
    // This does not count as sending a secret, since the key itself stays here. So an object that S3 stores
    // compressed can be fetched.
    if (signature) {
      SignedAgain again = sign_again(request, *signature, admitted.rules->values);
      exchange.echoes.push_back(std::move(again.echo));
      sign_chunks = std::move(again.chunks);
    }
    return exchange;
  }

  void add_credential(http::Head& request, const Credential& credential, Exchange& exchange) const {
    const SecretRule& rule = *credential.rule;
    const bool confidential = is_confidential();
    const Swapped swapped = confidential ? swap_in(request, credential) : Swapped{};
    std::ranges::copy(swapped.echoes, std::back_inserter(exchange.echoes));
    if (swapped.any) {
      exchange.sent_secret = true;
      proxy_.reporter.swapped(route_.host, route_.port, rule.name);
    } else if (const std::string place = find_placeholder(request, rule); !place.empty()) {
      const std::string why =
          confidential
              ? fmt::format(
                    "the secret {0} was not put into {1}. If it belongs there, name the place in "
                    "secrets.{0}.header or secrets.{0}.query",
                    rule.name, place)
              : fmt::format(
                    "the secret {} is never sent over plain HTTP. Give the server an https:// address",
                    rule.name);
      proxy_.reporter.refused(route_.host, route_.port, Rule::named("secrets." + rule.name), why, seen_);
    }
  }

  void address_to_proxy(http::Head& request, Exchange& exchange) const {
    request.target = fmt::format("http://{}{}", net::format_host_port(route_.host, 0),
                                 request.target == "*" ? "" : request.target);
    // With this, a TRACE would end at the proxy and come back with its password.
    request.headers.remove("Max-Forwards");
    const std::string authorization = net::proxy_authorization(*upstream_->forward_proxy);
    if (authorization.empty()) return;
    request.headers.set("Proxy-Authorization", authorization);
    // A proxy's error page may quote the request.
    const SecretRule masked{.placeholder = std::string(authorization.size(), 'x')};
    std::ranges::move(echoes_of({&masked, authorization}), std::back_inserter(exchange.echoes));
    exchange.sent_secret = true;
  }

  const Proxy& proxy_;
  net::Stream& client_;
  MessageReader& requests_;
  const Route& route_;
  std::optional<Upstream> upstream_;
  std::optional<Replies> replies_;

  // Of the present request.
  std::string path_;
  SeenRequest seen_;
  bool is_cleared_ = false;
  bool is_continued_ = false;
};

}  // namespace

void relay_plain_http(const Proxy& proxy, net::Stream& client, const std::vector<Route>& routes) {
  MessageReader requests(client, http::Parser::Reads::requests);
  auto first = read_first_request(proxy, requests, client, routes.front());
  if (!first) return;
  const auto route = proxy.router.choose(routes, host_of(*first));
  if (!route)
    return refuse_request(client, 403,
                          fmt::format("the host \"{}\" is not granted", visible(host_of(*first), 300)));
  Relay(proxy, client, requests, *route).run(*std::move(first));
}

void relay_http_over_tls(const Proxy& proxy, net::Stream& client, const Route& route) {
  MessageReader requests(client, http::Parser::Reads::requests);
  if (auto first = read_first_request(proxy, requests, client, route))
    Relay(proxy, client, requests, route).run(*std::move(first));
}

}  // namespace bulkhead::egress
