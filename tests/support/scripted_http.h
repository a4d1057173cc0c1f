#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <string>
#include <utility>

#include "lib/http/http_parser.h"
#include "lib/net/socket_address.h"
#include "lib/net/stream.h"
#include "support/scratch.h"

// An HTTP server on loopback that a test plays by hand, one request and one connection at a time.
namespace bulkhead::testing {

// Only ends a test that would otherwise hang.
inline net::Deadline hang_limit() { return net::deadline_in(std::chrono::seconds(120)); }

struct ScriptedRequest {
  static ScriptedRequest read_from(net::Stream stream) {
    ScriptedRequest request{std::move(stream)};
    http::Parser parser(http::Parser::Reads::requests);
    std::array<char, 4096> buffer{};
    for (std::string_view unread;;) {
      const http::Parser::Step step = must(parser.next(unread));
      if (step.kind == http::Parser::Step::head) request.head = parser.head();
      request.body += step.piece;
      if (step.kind == http::Parser::Step::end) return request;
      if (step.kind != http::Parser::Step::need_more) continue;
      unread = {buffer.data(), must(request.stream.read(buffer, hang_limit()))};
      if (unread.empty()) throw std::runtime_error("the client hung up within a request");
    }
  }

  std::string line() const { return head.method + " " + head.target; }
  std::string header(std::string_view name) const { return std::string(head.headers.get(name)); }

  // `fields` are whole lines, each with its "\r\n".
  void respond(int status, std::string_view text = "", std::string_view fields = "") {
    must(
        stream.write(fmt::format("HTTP/1.1 {} X\r\nContent-Type: application/json\r\nContent-Length: "
                                 "{}\r\nConnection: close\r\n{}\r\n{}",
                                 status, text.size(), fields, text)));
    stream.finish_writing();
  }

  // The stream ends when this request is dropped.
  void start_events() {
    must(stream.write("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"));
  }
  void send_event(std::string_view fields) { must(stream.write(fmt::format("{}\n\n", fields))); }

  net::Stream stream;
  http::Head head;
  std::string body;
};

class ScriptedHttp {
 public:
  uint16_t port() const { return must(net::local_endpoint(listener_.get())).port; }
  std::string url(std::string_view path = "") const {
    return fmt::format("http://127.0.0.1:{}{}", port(), path);
  }

  net::Stream accept() const {
    must(net::wait_ready(listener_.get(), POLLIN, hang_limit()));
    return net::Stream(Fd(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)));
  }

  // Waits for the next request, whose method and target must be `line`.
  ScriptedRequest expect(std::string_view line) const {
    ScriptedRequest request = ScriptedRequest::read_from(accept());
    EXPECT_EQ(request.line(), line) << request.body;
    return request;
  }

  bool has_connection_waiting() const {
    pollfd waiting{listener_.get(), POLLIN, 0};
    return ::poll(&waiting, 1, 0) > 0;
  }

 private:
  Fd listener_ = must(net::listen_on({net::Address::v4(0x7f000001), 0}));
};

}  // namespace bulkhead::testing
