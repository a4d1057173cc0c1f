#include "confined/egress/message_reader.h"

#include "confined/egress/pump.h"

namespace bulkhead::egress {
namespace {

using Step = http::Parser::Step;

// How long the scrubber may sit on the end of a stream that has gone quiet.
constexpr std::chrono::seconds kLongestHold{1};

Result<> send_on(net::Stream& to, std::string_view bytes) {
  if (!to.write(bytes)) return system_failure(EPIPE, "pass the message on");
  return {};
}

}  // namespace

MessageReader::MessageReader(net::Stream& stream, http::Parser::Reads reads)
    : stream_(stream), parser_(reads), buffer_(std::make_unique_for_overwrite<char[]>(kBufferSize)) {}

Result<std::string_view> MessageReader::peek(net::Deadline deadline) {
  if (unread_.empty()) {
    const size_t size = TRY(stream_.read({buffer_.get(), kBufferSize}, deadline));
    unread_ = {buffer_.get(), size};
  }
  return unread_;
}

// need_more stands for the end of the stream.
Result<Step> MessageReader::next(net::Deadline deadline) {
  for (;;) {
    const Step step = TRY(parser_.next(unread_));
    if (step.kind != Step::need_more) return step;
    const std::string_view more = TRY(peek(deadline));
    if (more.empty()) return parser_.finish();
  }
}

Result<http::Head> MessageReader::read_head(net::Deadline deadline) {
  const Step step = TRY(next(deadline));
  if (step.kind != Step::head) return fail("the connection was closed");
  return parser_.head();
}

bool MessageReader::has_body() const {
  return parser_.framing() == http::Framing::length ? parser_.content_length() > 0
                                                    : parser_.framing() != http::Framing::none;
}

Result<> MessageReader::send_piece(net::Stream& to, std::string_view piece) const {
  if (parser_.framing() != http::Framing::chunked) return send_on(to, piece);
  std::string chunk;
  http::append_chunk(chunk, piece);
  return send_on(to, chunk);
}

Result<> MessageReader::copy_body(net::Stream& to, Scrubber* scrubber) {
  for (;;) {
    const bool holding = scrubber != nullptr && scrubber->holding();
    const auto step = next(holding ? net::deadline_in(kLongestHold) : net::kNoDeadline);
    if (!step && !(holding && step.error().code == ETIMEDOUT)) return Failure(step.error());
    if (step && step->kind == Step::body) {
      TRY(scrubber != nullptr ? send_piece(to, scrubber->feed(step->piece)) : send_piece(to, step->piece));
      continue;
    }
    if (holding) TRY(send_piece(to, scrubber->flush()));
    if (step) return send_on(to, parser_.framing() == http::Framing::chunked ? http::kLastChunk : "");
  }
}

}  // namespace bulkhead::egress
