#include "lib/http/http_server.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "support/scratch.h"

namespace bulkhead::http {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class HttpServer : public ::testing::Test {
 protected:
  void start(ServerOptions options, Server::Handler handler = echo) {
    Listener listener = testing::must(listen_on("127.0.0.1:0"));
    port_ = listener.port;
    server_.emplace(*loop_, std::move(listener.socket), std::move(options), std::move(handler));
  }

  static void echo(const Request& request, const Reply& reply) {
    reply.send(make_response(200, "text/plain", request.head.target + request.body));
  }

  Fd send(std::string_view bytes) const {
    Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    testing::must(write_all(socket.get(), bytes));
    return socket;
  }

  std::string read_to_end(const Fd& socket) {
    std::string text;
    const Watch watch(*loop_, socket.get(), Watch::kRead, [&](uint32_t) {
      std::array<char, 65536> buffer{};
      const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      if (count <= 0) return loop_->stop();
      text.append(buffer.data(), count);
    });
    loop_->run();
    return text;
  }

  std::string ask(std::string_view fields, std::string_view body = "") {
    return read_to_end(
        send(fmt::format("POST / HTTP/1.1\r\n{}\r\nConnection: close\r\n\r\n{}", fields, body)));
  }

  std::unique_ptr<EventLoop> loop_ = testing::must(EventLoop::create());
  std::optional<Server> server_;
  uint16_t port_ = 0;
};

TEST_F(HttpServer, AnswersPipelinedRequestsInOrderWhenHandlersAreLate) {
  start({.screen = [&](const Request&, const Reply&,
                       std::function<void()> go) { loop_->defer(std::move(go)); }},
        [&](const Request& request, const Reply& reply) {
          loop_->defer([=] {
            echo(request, reply);
            reply.send(text_response(500, "a second answer"));
          });
        });
  const std::string text =
      read_to_end(send("POST /a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\n\r\n1"
                       "GET /b HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"));
  EXPECT_THAT(text, HasSubstr("\r\n\r\n/a1HTTP/1.1 200 OK"));
  EXPECT_THAT(text, EndsWith("\r\n\r\n/b"));
}

TEST_F(HttpServer, ChecksHostAndOrigin) {
  start({.origins = {"http://localhost:1"}});
  EXPECT_THAT(ask("Host: [::1]:9\r\nOrigin: http://localhost:1"), StartsWith("HTTP/1.1 200"));
  for (const char* fields :
       {"Host: localhost.example", "Host: localhost:1@example", "Host: localhost\r\nOrigin: null",
        "Host: localhost\r\nOrigin: http://localhost:2"}) {
    EXPECT_THAT(ask(fields), StartsWith("HTTP/1.1 403")) << fields;
  }
}

TEST_F(HttpServer, TakesTheHostFromAnAbsoluteTarget) {
  start({});
  const auto get = [&](std::string_view target, std::string_view host) {
    return read_to_end(
        send(fmt::format("GET {} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", target, host)));
  };
  EXPECT_THAT(get("http://localhost:9/a?b", "other.example"), EndsWith("\r\n\r\n/a?b"));
  EXPECT_THAT(get("http://other.example/a", "localhost"), StartsWith("HTTP/1.1 403"));
  for (const char* target : {"http://user@localhost/", "ftp://localhost/", "localhost:9", "*"})
    EXPECT_THAT(get(target, "localhost"), StartsWith("HTTP/1.1 400")) << target;
}

TEST_F(HttpServer, RefusesWhatIsTooLargeOrTooSlow) {
  start({.limits = {.head = 200, .body = 2}, .request_time = std::chrono::milliseconds(300)});
  EXPECT_THAT(ask("Host: localhost\r\nContent-Length: 2", "ab"), EndsWith("/ab"));
  EXPECT_THAT(ask("Host: localhost\r\nContent-Length: 3"), StartsWith("HTTP/1.1 413"));
  EXPECT_THAT(ask("Host: localhost\r\nA: " + std::string(200, 'a')), StartsWith("HTTP/1.1 431"));
  EXPECT_THAT(ask("Host: localhost\r\nContent-Length: 2", "a"), StartsWith("HTTP/1.1 408"));
}

TEST_F(HttpServer, RefusesConnectionsBeyondTheLimit) {
  start({.connections_per_peer = 1});
  const Fd first = send("GET / HTTP/1.0\r\n");
  EXPECT_THAT(ask("Host: localhost"), StartsWith("HTTP/1.1 503"));
  testing::must(write_all(first.get(), "Host: localhost\r\n\r\n"));
  EXPECT_THAT(read_to_end(first), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpServer, StreamsWithBackPressure) {
  size_t written = 0;
  start({}, [&](const Request&, const Reply& reply) {
    reply.start(200, {});
    for (const std::string piece(65536, 'x'); reply.backlog() == 0; written += piece.size())
      reply.write(piece);
    reply.on_drain([reply] { reply.end(); });
  });
  const std::string text = ask("Host: localhost");
  EXPECT_EQ(static_cast<size_t>(std::ranges::count(text, 'x')), written);
  EXPECT_THAT(text, EndsWith("\r\n0\r\n\r\n"));
}

TEST_F(HttpServer, TellsWhenTheClientLeavesAndDrains) {
  bool gone = false;
  Fd socket;
  start({}, [&](const Request&, const Reply& reply) {
    reply.on_gone([&] { gone = true; });
    server_->drain([&] { loop_->stop(); });
    socket.close();
  });
  socket = send("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
  loop_->run();
  EXPECT_TRUE(gone);
  EXPECT_EQ(server_->connection_count(), 0U);
}

}  // namespace
}  // namespace bulkhead::http
