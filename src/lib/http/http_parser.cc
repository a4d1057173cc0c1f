#include "lib/http/http_parser.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <optional>
#include <string>

#include "lib/base/text.h"

namespace bulkhead::http {
// Named, because Parser::State holds these types.
namespace parsing {

namespace beast = boost::beast;
using BeastCode = beast::error_code;
using BeastText = beast::string_view;

// What Beast has reported of the current message.
struct Seen {
  Head head;
  bool head_done = false;
  bool done = false;
  uint64_t chunk_left = 0;
  std::string_view piece;
};

template <bool kRequest>
class Reader final : public beast::http::basic_parser<kRequest> {
 public:
  Reader(Seen& seen, const ParserLimits& limits, bool no_body) : seen_(seen) {
    this->header_limit(UINT32_MAX);  // The head is measured as it is gathered.
    this->body_limit(limits.body);
    this->skip(no_body);
  }

 private:
  void on_request_impl(beast::http::verb, BeastText method, BeastText target, int version,
                       BeastCode&) override {
    seen_.head.method = method;
    seen_.head.target = target;
    seen_.head.version = version;
  }
  void on_response_impl(int status, BeastText reason, int version, BeastCode&) override {
    seen_.head.status = status;
    seen_.head.reason = reason;
    seen_.head.version = version;
  }
  void on_field_impl(beast::http::field, BeastText name, BeastText value, BeastCode&) override {
    if (!seen_.head_done) seen_.head.headers.add(name, value);
  }
  void on_header_impl(BeastCode&) override { seen_.head_done = true; }
  void on_body_init_impl(const boost::optional<uint64_t>&, BeastCode&) override {}
  size_t on_body_impl(BeastText body, BeastCode&) override {
    seen_.piece = body;
    return body.size();
  }
  void on_chunk_header_impl(uint64_t size, BeastText, BeastCode&) override { seen_.chunk_left = size; }
  size_t on_chunk_body_impl(uint64_t, BeastText body, BeastCode& code) override {
    seen_.chunk_left -= body.size();
    return on_body_impl(body, code);
  }
  void on_finish_impl(BeastCode&) override { seen_.done = true; }

  Seen& seen_;
};

}  // namespace parsing

namespace {

Failure malformed(std::string_view why, int code = EPROTO) {
  return Failure(Error{fmt::format("bad HTTP message: {}", why), code});
}

// Beast accepts these, and other parsers read them in other ways.
Result<> check_framing_fields(const Head& head) {
  const Headers& headers = head.headers;
  const size_t lengths = headers.count("Content-Length");
  const size_t codings = headers.count("Transfer-Encoding");
  if (lengths + codings > 1) return malformed("more than one Content-Length or Transfer-Encoding");
  if (headers.get("Content-Length").find_first_not_of("0123456789") != std::string_view::npos) {
    return malformed("Content-Length is not a number");
  }
  if (codings == 1 &&
      (head.version == 10 || !equal_ignoring_case(headers.get("Transfer-Encoding"), "chunked"))) {
    return malformed("the only Transfer-Encoding allowed is chunked, in HTTP/1.1");
  }
  if (head.method.empty()) return head.status >= 100 ? Result<>() : malformed("bad status");
  const size_t hosts = headers.count("Host");
  if (hosts > 1 || (hosts == 0 && head.version == 11))
    return malformed("there must be exactly one Host header");
  return {};
}

}  // namespace

struct Parser::State {
  enum class Phase { idle, head, body };

  Result<Step> next(std::string_view& input);
  Result<Step> read_head(std::string_view& input);
  Result<Step> read_body(std::string_view& input);
  Result<bool> hold_line(std::string_view& input);
  Result<size_t> put(std::string_view bytes);
  Framing find_framing() const;

  Reads reads;
  ParserLimits limits;
  Phase phase = Phase::idle;
  bool no_body = false;
  parsing::Seen seen;
  std::optional<parsing::Reader<true>> request;
  std::optional<parsing::Reader<false>> response;
  Framing framing = Framing::none;
  uint64_t length = 0;
  std::string held;  // Lines that Beast has not yet taken.
  size_t line_start = 0;
  std::optional<Error> error;
};

Result<size_t> Parser::State::put(std::string_view bytes) {
  boost::beast::error_code code;
  const boost::asio::const_buffer buffer(bytes.data(), bytes.size());
  const size_t taken = request ? request->put(buffer, code) : response->put(buffer, code);
  if (code == boost::beast::http::error::body_limit) {
    return malformed(fmt::format("the body is larger than {} bytes", limits.body), EFBIG);
  }
  if (code && code != boost::beast::http::error::need_more) return malformed(code.message());
  return taken;
}

// Moves input to `held` up to a line's end, and says whether it got there.
Result<bool> Parser::State::hold_line(std::string_view& input) {
  const size_t feed = input.find('\n');
  const size_t size = feed == std::string_view::npos ? input.size() : feed + 1;
  if (held.size() + size > limits.head) {
    return malformed(fmt::format("the head is larger than {} bytes", limits.head), EMSGSIZE);
  }
  if (held.empty() || held.back() == '\n') line_start = held.size();
  held.append(input.substr(0, size));
  input.remove_prefix(size);
  if (feed == std::string_view::npos) return false;

  const std::string_view line = std::string_view(held).substr(line_start);
  if (!line.ends_with("\r\n")) return malformed("a line ends without a carriage return");
  if (line.front() == ' ' || line.front() == '\t') return malformed("a line starts with white space");
  if (!is_field_value(line.substr(0, line.size() - 2))) return malformed("a line holds a control character");
  return true;
}

Framing Parser::State::find_framing() const {
  const bool has_length = seen.head.headers.find("Content-Length").has_value();
  if (seen.done) return has_length && length == 0 ? Framing::length : Framing::none;
  if (has_length) return Framing::length;
  return seen.head.headers.find("Transfer-Encoding") ? Framing::chunked : Framing::until_close;
}

Result<Parser::Step> Parser::State::read_head(std::string_view& input) {
  while (!held.ends_with("\r\n\r\n")) {
    if (input.empty()) return Step{};
    TRY(hold_line(input));
    if (held == "\r\n") held.clear();  // RFC 9112 lets blank lines precede a message.
  }
  seen = {};
  seen.head.headers.fields.reserve(16);
  if (reads == Reads::requests) {
    request.emplace(seen, limits, false);
  } else {
    response.emplace(seen, limits, no_body);
  }
  const size_t taken = TRY(put(held));
  if (taken != held.size() || !seen.head_done) return malformed("the head is incomplete");
  if (seen.head.headers.fields.size() > limits.fields) {
    return malformed(fmt::format("there are more than {} headers", limits.fields), EMSGSIZE);
  }
  TRY(check_framing_fields(seen.head));
  held.clear();
  length = (request ? request->content_length() : response->content_length()).value_or(0);
  framing = find_framing();
  no_body = no_body && seen.head.status < 200;
  phase = Phase::body;
  return Step{Step::head};
}

Result<Parser::Step> Parser::State::read_body(std::string_view& input) {
  while (!seen.done) {
    if (input.empty()) return Step{};
    if (framing != Framing::chunked || seen.chunk_left > 0) {
      const size_t taken = TRY(put(input));
      input.remove_prefix(taken);
      return Step{Step::body, seen.piece};
    }
    const bool whole_line = TRY(hold_line(input));
    if (!whole_line) continue;
    const size_t taken = TRY(put(held));
    held.erase(0, taken);
  }
  phase = Phase::idle;
  return Step{Step::end};
}

Result<Parser::Step> Parser::State::next(std::string_view& input) {
  if (phase == Phase::body) return read_body(input);
  auto step = read_head(input);
  if (phase != Phase::body) phase = held.empty() ? Phase::idle : Phase::head;
  return step;
}

Parser::Parser(Reads reads, ParserLimits limits) : state_(std::make_unique<State>()) {
  state_->reads = reads;
  state_->limits = limits;
}
Parser::Parser(Parser&&) noexcept = default;
Parser& Parser::operator=(Parser&&) noexcept = default;
Parser::~Parser() = default;

Result<Parser::Step> Parser::next(std::string_view& input) {
  if (state_->error) return Failure(*state_->error);
  auto step = state_->next(input);
  if (!step) state_->error = step.error();
  return step;
}

Result<Parser::Step> Parser::finish() {
  if (state_->error) return Failure(*state_->error);
  if (between_messages()) return Step{};
  const bool complete = state_->seen.done || state_->framing == Framing::until_close;
  if (state_->phase != State::Phase::body || !complete)
    return malformed("the connection closed in mid-message");
  state_->phase = State::Phase::idle;
  return Step{Step::end};
}

void Parser::expect_no_body() { state_->no_body = true; }
Head& Parser::head() { return state_->seen.head; }
Framing Parser::framing() const { return state_->framing; }
uint64_t Parser::content_length() const { return state_->length; }
bool Parser::between_messages() const { return state_->phase == State::Phase::idle; }

}  // namespace bulkhead::http
