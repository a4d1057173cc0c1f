#include "lib/http/http_client.h"

#include <algorithm>
#include <array>
#include <optional>

#include "lib/http/content_decoder.h"
#include "lib/http/http_parser.h"

namespace bulkhead::http {
namespace {

constexpr std::chrono::seconds kConnectTime{20};
constexpr size_t kMostIdleConnections = 16;
constexpr int kMostInterimResponses = 16;

// Under the five seconds that common servers keep a connection for: a request that crosses the server's
// close is lost, and cannot be told from one that ran.
constexpr std::chrono::seconds kReuseTime{4};

Failure cancelled_request() { return Failure(Error{"the request was cancelled", ECANCELED}); }

Result<std::string> request_bytes(const Outgoing& request) {
  Head head{.method = request.method, .target = request.url.target()};
  head.headers.add("Host", request.url.authority());
  head.headers.add("User-Agent", "bulkhead");
  // Without this header any coding is acceptable, and a server that compresses events holds them back.
  head.headers.add("Accept-Encoding", "identity");
  for (const Header& field : request.headers.fields) head.headers.set(field.name, field.value);
  head.headers.remove("Transfer-Encoding");
  head.headers.remove("Content-Length");
  if (request.method == "POST" || !request.body.empty()) {
    head.headers.add("Content-Length", std::to_string(request.body.size()));
  }
  std::string bytes = TRY(serialize(head));
  bytes.append(request.body);
  return bytes;
}

}  // namespace

void Cancellation::cancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  if (stream_ != nullptr) stream_->abort();
  wake_.notify_all();
}

bool Cancellation::cancelled() const {
  const std::scoped_lock lock(mutex_);
  return cancelled_;
}

bool Cancellation::sleep(std::chrono::milliseconds delay) const {
  std::unique_lock lock(mutex_);
  return !wake_.wait_for(lock, delay, [this] { return cancelled_; });
}

bool Cancellation::attach(const net::Stream* stream) {
  const std::scoped_lock lock(mutex_);
  stream_ = stream;
  return !cancelled_;
}

struct Incoming::State {
  State(Client& owner, net::Stream connected, const Outgoing& request)
      : client(owner),
        stream(std::move(connected)),
        origin(request.url.origin()),
        reach(request.reach),
        cancellation(request.cancellation) {}

  Result<Parser::Step> next(net::Deadline deadline) {
    for (;;) {
      const Parser::Step step = TRY(parser.next(unread));
      if (step.kind != Parser::Step::need_more) return step;
      const Result<size_t> count = stream.read(buffer, deadline);
      if (cancellation != nullptr && cancellation->cancelled()) return cancelled_request();
      if (!count) return Failure(count.error());
      unread = {buffer.data(), *count};
      if (*count > 0) continue;
      reusable = false;
      if (parser.between_messages()) return Failure(Error{"the server closed the connection", ECONNRESET});
      return parser.finish();
    }
  }

  // False if the request was cancelled meanwhile.
  bool detach() { return cancellation == nullptr || std::exchange(cancellation, nullptr)->attach(nullptr); }

  Client& client;
  net::Stream stream;
  std::string origin;
  net::Reach reach;
  Cancellation* cancellation;
  Parser parser{Parser::Reads::responses};
  std::array<char, 32 << 10> buffer;  // Filled by read().
  std::string_view unread;
  std::optional<std::unique_ptr<ContentDecoder>> decoder;  // Chosen by the first read().
  bool reusable = true;
  bool ended = false;
};

Incoming::Incoming(Client& client, net::Stream stream, const Outgoing& request)
    : state_(std::make_unique<State>(client, std::move(stream), request)) {}

Incoming::Incoming(Incoming&&) noexcept = default;

Incoming::~Incoming() {
  if (state_) state_->detach();
}

Result<> Incoming::exchange(std::string_view bytes, const Outgoing& request) {
  if (request.cancellation != nullptr && !request.cancellation->attach(&state_->stream)) {
    return cancelled_request();
  }
  // A server may refuse a large body and close before it has read it all. Its answer is still worth having.
  const Result<> written = state_->stream.write(bytes, request.deadline);
  state_->reusable = written.has_value();
  for (int interim = 0; interim < kMostInterimResponses;) {
    const Result<Parser::Step> step = state_->next(request.deadline);
    if (!step) return Failure(written ? step.error() : written.error());
    if (step->kind != Parser::Step::head) continue;
    head_ = state_->parser.head();
    if (head_.status >= 200) return {};
    ++interim;
  }
  return fail("the server sends only interim responses");
}

Result<std::string_view> Incoming::read(net::Deadline deadline) {
  if (!state_->decoder) state_->decoder = TRY(ContentDecoder::create(head_.headers));
  ContentDecoder* decoder = state_->decoder->get();
  if (decoder == nullptr) return read_coded(deadline);
  for (;;) {
    const std::string_view decoded = TRY(decoder->next());
    if (!decoded.empty()) return decoded;
    const std::string_view piece = TRY(read_coded(deadline));
    if (piece.empty() && !decoder->is_complete()) return fail("the response's compressed body is cut short");
    if (piece.empty()) return piece;
    decoder->feed(piece);
  }
}

Result<std::string_view> Incoming::read_coded(net::Deadline deadline) {
  State& state = *state_;
  while (!state.ended) {
    const Parser::Step step = TRY(state.next(deadline));
    if (!step.piece.empty()) return step.piece;
    if (step.kind != Parser::Step::end) continue;
    state.ended = true;
    if (state.detach() && state.reusable && state.unread.empty() && head_.keeps_alive()) {
      state.client.keep(state.origin, state.reach, std::move(state.stream));
    }
  }
  return std::string_view();
}

Result<std::string> Incoming::read_all(size_t limit, net::Deadline deadline) {
  for (std::string body;;) {
    const std::string_view piece = TRY(read(deadline));
    if (piece.empty()) return body;
    if (body.size() + piece.size() > limit) {
      return Failure(Error{fmt::format("the response is larger than {} bytes", limit), EFBIG});
    }
    body.append(piece);
  }
}

Result<net::Stream> Client::connect(const Outgoing& request) {
  const std::string origin = request.url.origin();
  {
    const std::scoped_lock lock(mutex_);
    const auto now = std::chrono::steady_clock::now();
    std::erase_if(idle_, [&](const Idle& idle) { return idle.until < now; });
    for (size_t at = idle_.size(); at-- > 0;) {
      if (idle_[at].origin != origin || idle_[at].reach != request.reach) continue;
      net::Stream stream = std::move(idle_[at].stream);
      idle_.erase(idle_.begin() + static_cast<ptrdiff_t>(at));
      if (stream.is_idle()) return stream;
    }
  }
  return dialer_.dial(request.url, request.reach, std::min(request.deadline, net::deadline_in(kConnectTime)));
}

void Client::keep(std::string origin, net::Reach reach, net::Stream stream) {
  const std::scoped_lock lock(mutex_);
  if (idle_.size() == kMostIdleConnections) idle_.erase(idle_.begin());
  idle_.push_back({std::move(origin), reach, net::deadline_in(kReuseTime), std::move(stream)});
}

Result<Incoming> Client::send(const Outgoing& request, bool* sent) {
  const std::string bytes = TRY(request_bytes(request));
  net::Stream stream = TRY(connect(request));
  Incoming response(*this, std::move(stream), request);
  if (sent != nullptr) *sent = true;
  TRY(response.exchange(bytes, request));
  return response;
}

Result<Fetched> Client::fetch(const Outgoing& request, size_t body_limit) {
  Incoming response = TRY(send(request));
  std::string body = TRY(response.read_all(body_limit, request.deadline));
  return Fetched{response.head(), std::move(body)};
}

}  // namespace bulkhead::http
