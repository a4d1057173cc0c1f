#include "lib/http/connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lib/net/url.h"

namespace bulkhead::http {
namespace {

// A buffer this large takes a whole TLS record, so nothing is left where epoll cannot see it.
constexpr size_t kReadSize = 64 << 10;
constexpr auto kLingerTime = std::chrono::seconds(2);

bool is_listed(const Strings& allowed, std::string_view value) {
  return std::ranges::any_of(allowed,
                             [&](const std::string& one) { return equal_ignoring_case(one, value); });
}

std::string_view without_port(std::string_view authority) {
  const size_t last = authority.find_last_not_of("0123456789");
  return last != std::string_view::npos && authority[last] == ':' ? authority.substr(0, last) : authority;
}

// A target may be a whole URL, whose host then replaces Host (RFC 9112, section 3.2.2).
bool to_origin_form(Head& head) {
  const auto url = net::parse_url(head.target);
  if (!url || !url->userinfo.empty() || !url->fragment.empty()) return false;
  head.target = url->target();
  head.headers.set("Host", url->authority());
  return true;
}

int status_for(const Error& error) { return error.code == EMSGSIZE ? 431 : error.code == EFBIG ? 413 : 400; }

}  // namespace

Connection::Connection(Server& server, net::Stream stream, std::string peer)
    : server_(server),
      stream_(std::move(stream)),
      peer_(std::move(peer)),
      parser_(Parser::Reads::requests, server.options_.limits),
      watch_(server.loop_, stream_.fd(), Watch::kRead, [this](uint32_t ready) { on_ready(ready); }) {
  set_deadline(server.options_.request_time);
}

void Connection::on_ready(uint32_t ready) {
  const auto self = shared_from_this();
  if ((ready & Watch::kWrite) != 0 && backlog() > 0) {
    flush();
    if (backlog() == 0 && phase_ == Phase::answering) {
      if (const auto on_drain = on_drain_) on_drain();
    }
  }
  if (phase_ != Phase::closed && ((ready & Watch::kRead) != 0 || read_waits_to_write_)) receive();
}

void Connection::receive() {
  std::array<char, kReadSize> buffer;  // Filled by read.
  const auto progress = stream_.try_read(buffer);
  if (!progress || progress->ended()) return close();
  read_waits_to_write_ = progress->awaited == POLLOUT;
  std::string_view input(buffer.data(), phase_ == Phase::lingering ? 0 : progress->count);
  if (unread_.empty()) parse(input);
  unread_.append(input);
  update_watch();
}

void Connection::parse_unread() {
  std::string_view input = unread_;
  parse(input);
  unread_.erase(0, unread_.size() - input.size());
  update_watch();
}

void Connection::parse(std::string_view& input) {
  parsing_ = true;
  while (phase_ == Phase::reading || (phase_ == Phase::idle && !input.empty())) {
    const bool first_bytes = std::exchange(phase_, Phase::reading) == Phase::idle;
    if (first_bytes) set_deadline(server_.options_.request_time);
    const auto step = parser_.next(input);
    if (!step) {
      refuse(status_for(step.error()), step.error().message);
    } else if (step->kind == Parser::Step::need_more) {
      break;
    } else if (step->kind == Parser::Step::head) {
      on_head();
    } else if (step->kind == Parser::Step::body) {
      request_.body.append(step->piece);
    } else {
      phase_ = Phase::answering;
      deadline_.cancel();
      server_.handler_(std::exchange(request_, {}), Reply(weak_from_this(), request_number_));
    }
  }
  parsing_ = false;
}

void Connection::on_head() {
  request_ = {.head = std::move(parser_.head()), .peer = peer_};
  const Head& head = request_.head;
  const ServerOptions& options = server_.options_;
  keep_alive_ = head.keeps_alive() && head.version == 11;
  head_only_ = head.method == "HEAD";
  old_client_ = head.version == 10;
  phase_ = Phase::screening;

  if (!head.target.starts_with('/') && !to_origin_form(request_.head))
    return refuse(400, "the request's target must be a path or an HTTP URL");
  const std::string_view host = without_port(head.headers.get("Host"));
  const bool open = is_listed(options.open_paths, head.path());
  if (!options.any_host && !open && !is_listed(options.hosts, host)) {
    return refuse(403,
                  fmt::format("the host \"{}\" is not allowed{}", visible(host, 100), options.hosts_hint));
  }
  const auto origin = head.headers.find("Origin");
  if (origin && (head.headers.count("Origin") > 1 || !is_listed(options.origins, *origin))) {
    return refuse(
        403, fmt::format("the origin \"{}\" is not allowed{}", visible(*origin, 100), options.origins_hint));
  }
  origin_ = origin.value_or("");
  if (!options.screen) return proceed();
  options.screen(
      request_, Reply(weak_from_this(), request_number_),
      [weak = weak_from_this(), number = request_number_] {
        const auto self = weak.lock();
        if (self && self->request_number_ == number && self->phase_ == Phase::screening && !self->started_)
          self->proceed();
      });
}

void Connection::proceed() {
  phase_ = Phase::reading;
  if (!old_client_ && request_.head.headers.lists("Expect", "100-continue")) {
    out_.append("HTTP/1.1 100 Continue\r\n\r\n");
    flush();
  }
  if (!parsing_) later(&Connection::parse_unread);
}

void Connection::refuse(int status, std::string_view why) {
  phase_ = Phase::answering;
  keep_alive_ = false;
  Reply(weak_from_this(), request_number_).send(text_response(status, why));
}

void Connection::begin_answer(int status, Headers headers, std::optional<size_t> length) {
  // A request that is answered before its body was read leaves the stream in mid-message, so it must close.
  if (phase_ == Phase::screening || server_.draining_) keep_alive_ = false;
  phase_ = Phase::answering;
  deadline_.cancel();
  started_ = true;
  chunked_ = !length && !old_client_;
  if (length && status != 204 && status != 304) headers.set("Content-Length", std::to_string(*length));
  if (chunked_) headers.set("Transfer-Encoding", "chunked");
  if (!keep_alive_) headers.set("Connection", "close");
  if (const std::string origin = std::exchange(origin_, {});
      !origin.empty() && !server_.options_.shared_with_origins.empty()) {
    headers.add("Access-Control-Allow-Origin", origin);
    headers.add("Access-Control-Expose-Headers", server_.options_.shared_with_origins);
    headers.add("Vary", "Origin");
  }
  const auto text = serialize({.status = status, .headers = std::move(headers)});
  if (!text) return close();
  out_.append(*text);
  if (server_.options_.on_status) server_.options_.on_status(status);
}

void Connection::write_body(std::string_view piece) {
  if (head_only_) return;
  if (chunked_) return append_chunk(out_, piece);
  out_.append(piece);
}

void Connection::end_answer() {
  if (phase_ == Phase::closed) return;
  if (chunked_ && !head_only_) out_.append(kLastChunk);
  phase_ = Phase::flushing;
  ++request_number_;
  started_ = head_only_ = false;
  on_drain_ = on_gone_ = nullptr;
  flush();
}

void Connection::flush() {
  if (phase_ == Phase::closed) return;
  bool progressed = false;
  while (backlog() > 0) {
    const auto progress = stream_.try_write(std::string_view(out_).substr(sent_));
    if (!progress || progress->ended()) return close();
    if (progress->count == 0) break;
    sent_ += progress->count;
    progressed = true;
  }
  if (sent_ >= backlog()) out_.erase(0, std::exchange(sent_, 0));
  if (backlog() > 0) {
    if (progressed || !deadline_.pending()) set_deadline(server_.options_.request_time);
  } else if (phase_ == Phase::flushing) {
    await_request();
  } else if (phase_ == Phase::answering) {
    deadline_.cancel();
  }
  update_watch();
}

void Connection::await_request() {
  if (out_.capacity() > kReadSize) out_.shrink_to_fit();
  if (!keep_alive_ || server_.draining_) {
    phase_ = Phase::lingering;
    stream_.finish_writing(Clock::now());
    return set_deadline(kLingerTime);
  }
  phase_ = Phase::idle;
  set_deadline(server_.options_.idle_time);
  if (!parsing_ && !unread_.empty()) later(&Connection::parse_unread);
}

void Connection::set_deadline(Clock::duration delay) {
  deadline_ = Timer(server_.loop_, delay, [this] { on_deadline(); });
}

void Connection::on_deadline() {
  if (phase_ != Phase::reading && phase_ != Phase::screening) return close();
  refuse(408, "the request took too long to arrive");
}

// Reading goes on during an answer, to notice the client leaving.
void Connection::update_watch() {
  const bool room = unread_.size() < kReadSize || phase_ == Phase::lingering;
  watch_.want((room ? Watch::kRead : 0) | (backlog() > 0 || read_waits_to_write_ ? Watch::kWrite : 0));
}

void Connection::later(void (Connection::*step)()) {
  server_.loop_.defer([weak = weak_from_this(), step] {
    if (const auto self = weak.lock()) ((*self).*step)();
  });
}

void Connection::close_if_idle(Clock::duration grace) {
  if (phase_ == Phase::idle) set_deadline(grace);
}

void Connection::close() {
  if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
  watch_.cancel();
  deadline_.cancel();
  later(&Connection::release);
}

void Connection::release() {
  if (const auto on_gone = std::exchange(on_gone_, nullptr)) on_gone();
  server_.forget(*this);
}

std::shared_ptr<Connection> Reply::current() const {
  auto connection = connection_.lock();
  return connection && connection->request_number_ == request_number_ && connection->can_answer() ? connection
                                                                                                  : nullptr;
}

void Reply::send(Response response) const {
  const auto connection = current();
  if (!connection || connection->started_) return;
  connection->begin_answer(response.status, std::move(response.headers), response.body.size());
  connection->write_body(response.body);
  connection->end_answer();
}

void Reply::start(int status, Headers headers) const {
  const auto connection = current();
  if (!connection || connection->started_) return;
  connection->begin_answer(status, std::move(headers), std::nullopt);
  connection->flush();
}

void Reply::write(std::string_view piece) const {
  const auto connection = current();
  if (!connection || !connection->started_) return;
  connection->write_body(piece);
  connection->flush();
}

void Reply::end() const {
  if (const auto connection = current(); connection && connection->started_) connection->end_answer();
}

void Reply::abort() const {
  if (const auto connection = current()) connection->close();
}

size_t Reply::backlog() const {
  const auto connection = current();
  return connection ? connection->backlog() : 0;
}

void Reply::on_drain(std::function<void()> callback) const {
  if (const auto connection = current()) connection->on_drain_ = std::move(callback);
}

void Reply::on_gone(std::function<void()> callback) const {
  if (const auto connection = current()) connection->on_gone_ = std::move(callback);
}

}  // namespace bulkhead::http
