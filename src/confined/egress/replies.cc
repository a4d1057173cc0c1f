#include "confined/egress/replies.h"

#include <algorithm>
#include <tuple>

#include "confined/egress/pump.h"

namespace bulkhead::egress {
namespace {

constexpr size_t kMostUnanswered = 32;

bool is_compressed(const http::Head& head) {
  return std::ranges::any_of(head.headers.fields, [](const http::Header& field) {
    return equal_ignoring_case(field.name, "Content-Encoding") && !field.value.empty() &&
           !equal_ignoring_case(field.value, "identity");
  });
}

}  // namespace

void send_refusal(net::Stream& client, int status, std::string_view why) {
  const std::string body = fmt::format("bulkhead: {}\n", why);
  std::ignore = client.write(fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
      status, http::reason_phrase(status), body.size(), body));
  client.finish_writing();
}

Replies::Replies(net::Stream& upstream, net::Stream& client, const Route& route, Reporter& reporter)
    : upstream_(upstream),
      client_(client),
      route_(route),
      reporter_(reporter),
      reader_(upstream, http::Parser::Reads::responses),
      thread_([this] { run(); }) {}

bool Replies::expect(Exchange exchange) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return expected_.size() < kMostUnanswered || state_ != State::open; });
  if (state_ == State::open) expected_.push_back(std::move(exchange));
  return state_ == State::open;
}

bool Replies::idle() {
  const std::lock_guard lock(mutex_);
  return expected_.empty();
}

Replies::State Replies::wait_until_idle() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return expected_.empty(); });
  return state_;
}

void Replies::finish_exchange(State state) {
  const std::lock_guard lock(mutex_);
  expected_.erase(expected_.begin(), state == State::open ? expected_.begin() + 1 : expected_.end());
  state_ = state;
  changed_.notify_all();
}

void Replies::run() {
  while (!reader_.peek().value_or("").empty()) {
    std::unique_lock lock(mutex_);
    if (expected_.empty()) break;  // Nobody asked for this.
    const Exchange exchange = expected_.front();
    lock.unlock();
    const auto more = pass_reply(exchange);
    if (!more) client_.abort();
    if (!more || !*more) break;
    finish_exchange(State::open);
  }
  finish_exchange(State::closed);
  client_.finish_writing();
}

// Says whether another reply may follow.
Result<bool> Replies::pass_reply(const Exchange& exchange) {
  if (exchange.head_only) reader_.expect_no_body();
  for (;;) {
    Scrubber scrubbing(exchange.echoes);
    Scrubber* const scrubber = exchange.echoes.empty() ? nullptr : &scrubbing;
    const auto head = reader_.read_head();
    if (!head) {
      reporter_.failed(route_.host, route_.port, head.error());
      send_refusal(client_, 502, head.error().message);
      return false;
    }
    if (exchange.sent_secret && reader_.has_body() && is_compressed(*head)) {
      constexpr std::string_view kWhy =
          "the reply is compressed though that was declined, so it cannot be searched for the secret";
      reporter_.refused(route_.host, route_.port, RuleId::secrets, kWhy);
      send_refusal(client_, 502, kWhy);
      return false;
    }
    if (head->status == 101 && !exchange.wants_upgrade) return fail("the host switched protocols unasked");
    TRY(pass_head(*head, scrubber));
    TRY(reader_.copy_body(client_, scrubber));
    if (head->status == 101) pass_frames(scrubber);
    if (head->status == 101 || head->status >= 200) return head->status != 101;
  }
}

Result<> Replies::pass_head(http::Head head, const Scrubber* scrubber) {
  head.headers.remove("Trailer");  // The parser drops trailers.
  if (scrubber != nullptr) {
    scrubber->scrub(head.reason);
    for (auto& [name, value] : head.headers.fields) {
      if (equal_ignoring_case(name, "Content-Length") || equal_ignoring_case(name, "Transfer-Encoding"))
        continue;
      scrubber->scrub(name);
      scrubber->scrub(value);
    }
  }
  const std::string text = TRY(http::serialize(head));
  return client_.write(text);
}

void Replies::pass_frames(Scrubber* scrubber) {
  finish_exchange(State::upgraded);
  if (scrubber == nullptr) {
    if (client_.write(reader_.take_rest())) pump(upstream_, client_);
    return;
  }
  FrameScrubber frames(*scrubber);
  if (client_.write(frames.feed(reader_.take_rest())))
    pump(upstream_, client_, [&](std::string_view bytes) { return frames.feed(bytes); });
}

}  // namespace bulkhead::egress
