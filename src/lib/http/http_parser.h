#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "lib/base/result.h"
#include "lib/http/head.h"

namespace bulkhead::http {

enum class Framing { none, length, chunked, until_close };

struct ParserLimits {
  size_t head = 64 << 10;  // Also bounds a chunk's size line, and trailers.
  size_t fields = 200;
  uint64_t body = UINT64_MAX;
};

// Reads a stream of HTTP/1.x messages, cut anywhere, and does no I/O. It refuses whatever two parsers could
// frame differently: folded lines, bare line feeds, repeated or mixed Content-Length and Transfer-Encoding,
// any coding but "chunked", a repeated or missing Host. Trailers are dropped.
//
//   for (std::string_view input = received;;) {
//     const Parser::Step step = TRY(parser.next(input));
//     if (step.kind == Parser::Step::need_more) break;
//     ...
//   }
class Parser {
 public:
  enum class Reads { requests, responses };

  // Each message is one `head`, any number of `body` and one `end`. A 1xx response is a message.
  struct Step {
    enum Kind : uint8_t { need_more, head, body, end } kind = need_more;
    std::string_view piece;  // For `body`: part of the input, without chunk framing.
  };

  explicit Parser(Reads reads, ParserLimits limits = {});
  Parser(Parser&&) noexcept;
  Parser& operator=(Parser&&) noexcept;
  ~Parser();

  // Takes bytes from the front of `input`: all of them if it says need_more, and never any beyond the current
  // message, so after an upgrade's `end` the rest belongs to the new protocol. An error is final. Its code is
  // EMSGSIZE for too large a head, EFBIG for too large a body, and otherwise EPROTO.
  Result<Step> next(std::string_view& input);

  // For the end of the stream: `end` if that completes a response, `need_more` between messages, and an error
  // if a message was cut short.
  Result<Step> finish();

  // Call it before the head of a response to HEAD, or of a successful one to CONNECT. It outlasts a 1xx.
  void expect_no_body();

  // These hold from a `head` step until the next message starts. The head may be changed or moved from.
  Head& head();
  Framing framing() const;
  uint64_t content_length() const;  // With Framing::length.

  bool between_messages() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bulkhead::http
