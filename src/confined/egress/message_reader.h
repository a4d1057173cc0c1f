#pragma once

#include <memory>
#include <string_view>

#include "confined/egress/scrubber.h"
#include "lib/http/http_parser.h"
#include "lib/net/stream.h"

namespace bulkhead::egress {

// HTTP messages from a stream, one after another.
class MessageReader {
 public:
  MessageReader(net::Stream& stream, http::Parser::Reads reads);

  // Waits for bytes, and shows them without taking them. Empty at the end of the stream.
  Result<std::string_view> peek(net::Deadline deadline = net::kNoDeadline);

  Result<http::Head> read_head(net::Deadline deadline = net::kNoDeadline);
  void expect_no_body() { parser_.expect_no_body(); }

  // Passes on the body of that head as it arrives, in the same framing. A failure to write has the code
  // EPIPE.
  Result<> copy_body(net::Stream& to, Scrubber* scrubber);
  bool has_body() const;

  // What was read beyond the last message, for after an upgrade.
  std::string_view take_rest() { return std::exchange(unread_, {}); }

 private:
  Result<http::Parser::Step> next(net::Deadline deadline);
  Result<> send_piece(net::Stream& to, std::string_view piece) const;

  net::Stream& stream_;
  http::Parser parser_;
  std::unique_ptr<char[]> buffer_;
  std::string_view unread_;
};

}  // namespace bulkhead::egress
