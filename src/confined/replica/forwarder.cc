#include "confined/replica/forwarder.h"

#include <algorithm>
#include <utility>

#include "confined/replica/unserved.h"
#include "lib/http/sse.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostIdleLinks = 256;
constexpr size_t kFullReply = 256 << 10;

void remove_framing(http::Headers& headers) {
  for (const char* name : {"Connection", "Content-Length", "Transfer-Encoding"}) headers.remove(name);
}

// The replica at which it arrived has checked Host and Origin, and has read the body.
Result<std::string> link_request(const http::Request& request) {
  http::Head head = request.head;
  head.version = 11;
  remove_framing(head.headers);
  head.headers.remove("Expect");
  head.headers.remove("Origin");
  head.headers.set("Host", "localhost");
  head.headers.set(kPeerHeader, request.peer);
  head.headers.add("Content-Length", std::to_string(request.body.size()));
  return TRY(http::serialize(head)) + request.body;
}

bool is_listening(const http::Head& head) {
  return head.method == "GET" || head.headers.get("Mcp-Method") == "subscriptions/listen";
}

}  // namespace

Result<std::shared_ptr<LinkConnection>> Forwarder::connect(const std::string& address) {
  for (auto& idle = idle_[address]; !idle.empty();) {
    std::shared_ptr<LinkConnection> connection = std::move(idle.back());
    idle.pop_back();
    if (!connection->is_closed()) return connection;
  }
  return LinkConnection::open(loop_, tls_, address);
}

void Forwarder::forward(const std::string& address, std::shared_ptr<const http::Request> request,
                        const http::Reply& reply, std::function<void()> on_untaken) {
  auto bytes = link_request(*request);
  if (!bytes) return reply.send(http::text_response(400, bytes.error().message));
  const auto connection = connect(address);
  if (!connection) return on_untaken();
  const auto exchange = std::make_shared<Exchange>(
      Exchange{address, std::move(request), reply, std::move(on_untaken), *connection});
  open_.insert(exchange);
  // Hanging up is how a client of 2026-07-28 cancels, so that is passed on too.
  reply.on_gone([this, weak = std::weak_ptr(exchange)] {
    const auto gone = weak.lock();
    if (gone && open_.erase(gone) > 0) gone->connection->close();
  });
  if (exchange->request->head.method == "HEAD") exchange->connection->expect_no_body();
  exchange->connection->send(
      *std::move(bytes),
      {.on_head = [exchange](http::Head head,
                             http::Framing framing) { take_head(*exchange, std::move(head), framing); },
       .on_body = [exchange](std::string_view piece) { take_body(*exchange, piece); },
       .on_end = [this, exchange](bool reusable) { take_end(exchange, reusable); },
       .on_failure = [this, exchange](bool was_sent) { take_failure(exchange, was_sent); }});
}

void Forwarder::take_head(Exchange& exchange, http::Head head, http::Framing framing) {
  remove_framing(head.headers);
  exchange.response = {.status = head.status, .headers = std::move(head.headers)};
  exchange.is_stream = framing == http::Framing::chunked;
  if (!exchange.is_stream) return;
  exchange.reply.start(head.status, std::move(exchange.response.headers));
  exchange.reply.on_drain([weak = std::weak_ptr(exchange.connection)] {
    if (const auto connection = weak.lock()) connection->pause(false);
  });
}

// Only whole events are passed on, so that one more can follow if the link breaks.
void Forwarder::take_body(Exchange& exchange, std::string_view piece) {
  std::string& kept = exchange.response.body;
  const size_t searched = kept.empty() ? 0 : kept.size() - 1;
  kept.append(piece);
  if (!exchange.is_stream) return;
  const size_t last = std::string_view(kept).substr(searched).rfind("\n\n");
  if (last == std::string_view::npos) return;
  exchange.reply.write(std::string_view(kept).substr(0, searched + last + 2));
  kept.erase(0, searched + last + 2);
  // A write that empties the backlog by itself is followed by no on_drain.
  exchange.connection->pause(exchange.reply.backlog() > kFullReply);
}

void Forwarder::take_end(const std::shared_ptr<Exchange>& exchange, bool reusable) {
  open_.erase(exchange);
  auto& idle = idle_[exchange->address];
  if (reusable && idle.size() < kMostIdleLinks) idle.push_back(std::move(exchange->connection));
  if (exchange->is_stream) return exchange->reply.end();
  if (exchange->response.status == kMisdirected) return exchange->on_untaken();
  exchange->reply.send(std::move(exchange->response));
}

void Forwarder::take_failure(const std::shared_ptr<Exchange>& exchange, bool was_sent) {
  open_.erase(exchange);
  const http::Request& request = *exchange->request;
  // A GET only listens, so it is safe to send again.
  if (!exchange->is_stream && (!was_sent || request.head.method == "GET")) return exchange->on_untaken();
  constexpr std::string_view kWhy =
      "the replica that had this request stopped before it answered. The request may have run, so it was not "
      "sent again";
  if (!exchange->is_stream) return exchange->reply.send(unanswered_response(request.body, kWhy));
  for (std::string& error : errors_for(request.body, kWhy))
    exchange->reply.write(http::format_event({.type = "message", .data = std::move(error)}));
  exchange->reply.end();
}

void Forwarder::keep_only(const Strings& addresses) {
  const auto is_gone = [&](const std::string& address) {
    return std::ranges::count(addresses, address) == 0;
  };
  std::erase_if(idle_, [&](const auto& one) { return is_gone(one.first); });
  for (const auto& exchange : open_exchanges()) {
    if (is_gone(exchange->address)) exchange->connection->fail();
  }
}

void Forwarder::end_listening() {
  for (const auto& exchange : open_exchanges()) {
    if (!exchange->is_stream || !is_listening(exchange->request->head)) continue;
    open_.erase(exchange);
    exchange->connection->close();
    exchange->reply.end();
  }
}

void Forwarder::end_all() { keep_only({}); }

}  // namespace bulkhead::serve
