#include "lib/http/content_decoder.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <string>

#include "lib/base/text.h"

namespace bulkhead::http {
namespace {

class Inflater final : public ContentDecoder {
 public:
  Inflater() = default;
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() override { inflateEnd(&stream_); }

  // Adding 32 to the window's size has zlib tell gzip from deflate by the header.
  bool start() { return inflateInit2(&stream_, MAX_WBITS + 32) == Z_OK; }

  void feed(std::string_view input) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
  }

  Result<std::string_view> next() override {
    while (!complete_ || stream_.avail_in > 0) {
      // A gzip body may be several members, one after another.
      if (complete_) inflateReset(&stream_);
      stream_.next_out = reinterpret_cast<Bytef*>(output_.data());
      stream_.avail_out = static_cast<uInt>(output_.size());
      const int outcome = inflate(&stream_, Z_SYNC_FLUSH);
      if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR)
        return fail("the response's compressed body is damaged");
      complete_ = outcome == Z_STREAM_END;
      const size_t size = output_.size() - stream_.avail_out;
      if (size > 0 || !complete_) return std::string_view(output_.data(), size);
    }
    return std::string_view();
  }

  bool is_complete() const override { return complete_; }

 private:
  z_stream stream_{};
  std::array<char, 32 << 10> output_{};
  bool complete_ = true;  // A body may be empty whatever its coding, as that of a 202 is.
};

}  // namespace

Result<std::unique_ptr<ContentDecoder>> ContentDecoder::create(const Headers& headers) {
  Strings codings;
  for (const Header& field : headers.fields) {
    if (!equal_ignoring_case(field.name, "Content-Encoding")) continue;
    for (const std::string_view word : split(field.value, ',')) {
      const std::string coding = ascii_lower(trim(word));
      if (!coding.empty() && coding != "identity") codings.push_back(coding);
    }
  }
  if (codings.empty()) return nullptr;
  const std::string coding = join(codings, ", ");
  if (coding != "gzip" && coding != "x-gzip" && coding != "deflate") {
    return fail("the response has the Content-Encoding \"{}\", and bulkhead reads only gzip and deflate",
                visible(coding, 60));
  }
  auto inflater = std::make_unique<Inflater>();
  if (!inflater->start()) return fail("cannot start zlib");
  return inflater;
}

}  // namespace bulkhead::http
