#pragma once

#include <memory>
#include <string_view>

#include "lib/base/result.h"
#include "lib/http/head.h"

namespace bulkhead::http {

// Undoes the gzip or deflate coding of a body (RFC 9110, section 8.4). It decodes one small piece at a time,
// so whoever limits the size of a body also limits what a small body can expand to.
class ContentDecoder {
 public:
  // Null if the body has no coding, and an error for one that cannot be read.
  static Result<std::unique_ptr<ContentDecoder>> create(const Headers& headers);

  virtual ~ContentDecoder() = default;

  // `input` must stay valid until next() has returned an empty piece.
  virtual void feed(std::string_view input) = 0;

  // Valid until the next call. Empty once all that was fed is decoded.
  virtual Result<std::string_view> next() = 0;

  // Whether the body may end here.
  virtual bool is_complete() const = 0;
};

}  // namespace bulkhead::http
