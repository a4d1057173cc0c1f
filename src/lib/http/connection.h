#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lib/http/http_server.h"
#include "lib/net/stream.h"

namespace bulkhead::http {

// One client of a Server. Handlers reach it only through Reply.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Server& server, net::Stream stream, std::string peer);

  const std::string& peer() const { return peer_; }
  void close_if_idle(Clock::duration grace);

 private:
  friend class Reply;

  enum class Phase {
    idle,       // Between requests.
    reading,    // Part of a request has come.
    screening,  // ServerOptions::screen has the head, and has not yet decided.
    answering,
    flushing,   // The answer is complete but not yet taken.
    lingering,  // Discarding input, since closing on unread bytes would destroy the answer.
    closed,
  };

  void on_ready(uint32_t ready);
  void receive();
  void parse(std::string_view& input);
  void parse_unread();
  void on_head();
  void proceed();
  void refuse(int status, std::string_view why);

  bool can_answer() const { return phase_ == Phase::screening || phase_ == Phase::answering; }
  void begin_answer(int status, Headers headers, std::optional<size_t> length);
  void write_body(std::string_view piece);
  void end_answer();
  void flush();
  void await_request();

  size_t backlog() const { return out_.size() - sent_; }
  void set_deadline(Clock::duration delay);
  void on_deadline();
  void update_watch();
  void later(void (Connection::*step)());
  void close();
  void release();

  Server& server_;
  net::Stream stream_;
  bool read_waits_to_write_ = false;  // As TLS sometimes must.
  std::string peer_;
  Parser parser_;
  Phase phase_ = Phase::idle;
  uint64_t request_number_ = 0;  // Counts requests, so that an old Reply cannot answer a new one.
  Request request_;
  std::string origin_;  // Of the current request, once it has been allowed.
  std::string unread_;
  std::string out_;
  size_t sent_ = 0;
  bool parsing_ = false;
  bool keep_alive_ = false;
  bool head_only_ = false;
  bool old_client_ = false;  // It speaks HTTP/1.0.
  bool started_ = false;     // The answer's head has been written.
  bool chunked_ = false;
  std::function<void()> on_drain_;
  std::function<void()> on_gone_;
  Timer deadline_;
  Watch watch_;
};

}  // namespace bulkhead::http
