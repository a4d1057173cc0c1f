#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "lib/base/event_loop.h"
#include "lib/base/text.h"
#include "lib/http/head.h"
#include "lib/http/http_parser.h"
#include "lib/http/listener.h"
#include "lib/net/tls.h"

namespace bulkhead::http {

class Connection;

struct Request {
  Head head;
  std::string body;
  std::string peer;               // The client's IP address.
  std::shared_ptr<void> context;  // What ServerOptions::screen leaves for the handler.
};

struct Response {
  int status = 200;
  Headers headers;  // The server adds those that frame the body.
  std::string body;
};

Response make_response(int status, std::string_view content_type, std::string body);
Response text_response(int status, std::string_view line);

// A handle for answering one request, now or later. It may be copied and may outlive its connection: once the
// answer is complete or the client has gone, every call does nothing. No call runs a callback directly.
class Reply {
 public:
  Reply() = default;
  Reply(std::weak_ptr<Connection> connection, uint64_t request_number)
      : connection_(std::move(connection)), request_number_(request_number) {}

  void send(Response response) const;

  // A body of unknown length: start(), any number of write(), end().
  void start(int status, Headers headers) const;
  void write(std::string_view piece) const;
  void end() const;

  void abort() const;  // Drops the connection.

  bool open() const { return current() != nullptr; }

  // Bytes that the client has not yet taken. A writer should pause while there are many, until on_drain.
  size_t backlog() const;
  void on_drain(std::function<void()> callback) const;

  // Runs if the connection ends before the answer does.
  void on_gone(std::function<void()> callback) const;

 private:
  std::shared_ptr<Connection> current() const;

  std::weak_ptr<Connection> connection_;
  uint64_t request_number_ = 0;
};

struct ServerOptions {
  // Against DNS rebinding and cross-site requests; anything else gets 403. A host is a name without a port.
  // An origin is "scheme://name:port" as browsers write it; a request without Origin passes.
  Strings hosts = {"localhost", "127.0.0.1", "[::1]"};
  Strings origins;
  bool any_host = false;   // For a listener that serves nothing private.
  Strings open_paths;      // Likewise, answered for any host.
  std::string hosts_hint;  // Appended to a refusal, to say how to allow it.
  std::string origins_hint;
  // If set, pages of `origins` may read answers (CORS), with these headers.
  std::string shared_with_origins;

  ParserLimits limits = {.head = 32 << 10, .fields = 100, .body = 4 << 20};
  size_t connections = 1024;
  size_t connections_per_peer = 1024;
  std::function<bool(const std::string& peer)>
      is_proxy;  // Many clients share a proxy, so it has no such limit.
  Clock::duration request_time = std::chrono::seconds(30);  // To send a request, or to take any of an answer.
  Clock::duration idle_time = std::chrono::seconds(120);    // Between requests.

  std::optional<net::TlsServer> tls;

  // Sees each head before its body is read. It must call `proceed` or answer, now or later.
  std::function<void(Request&, const Reply&, std::function<void()> proceed)> screen;

  // Told the status of every answer, those that the server makes itself included.
  std::function<void(int status)> on_status;
};

// HTTP/1.1 on an EventLoop, one request at a time on each connection.
class Server {
 public:
  using Handler = std::function<void(Request, Reply)>;

  Server(EventLoop& loop, Fd listener, ServerOptions options, Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Stops listening, and closes connections as their answers end. An idle one has `grace` for a last request,
  // which a load balancer may already have sent, and would not send again.
  void drain(std::function<void()> on_drained, Clock::duration grace = {});

  size_t connection_count() const { return connections_.size(); }

 private:
  friend class Connection;

  void accept_waiting();
  void admit(Fd socket, std::string peer);
  void forget(Connection& connection);

  EventLoop& loop_;
  Fd listener_;
  ServerOptions options_;
  Handler handler_;
  Watch watch_;
  Timer resume_;
  std::unordered_map<Connection*, std::shared_ptr<Connection>> connections_;
  std::unordered_map<std::string, size_t> per_peer_;
  bool draining_ = false;
  std::function<void()> on_drained_;
};

}  // namespace bulkhead::http
