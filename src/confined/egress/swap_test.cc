#include "confined/egress/swap.h"

#include <rapidcheck.h>

#include "lib/base/hash.h"
#include "lib/net/url.h"
#include "support/scratch.h"

namespace bulkhead::egress {
namespace {

class Swapping : public ::testing::Test {
 protected:
  std::string swapped(const std::string& header, const std::string& value) const {
    http::Head request{.target = "/", .headers = {{{header, value}}}};
    const bool any = swap_in(request, credential_).any;
    EXPECT_EQ(any, request.headers.get(header) != value);
    return std::string(request.headers.get(header));
  }

  std::string swapped_target(const std::string& target) const {
    http::Head request{.target = target};
    swap_in(request, credential_);
    return request.target;
  }

  const std::string real_ = "real/value+0123456789";
  const std::string fake_ = "fake/other+9876543210";
  SecretRule rule_{.name = "TOKEN", .placeholder = fake_};
  Credential credential_{&rule_, real_};
  Scrubber scrubber_{echoes_of(credential_)};
};

TEST_F(Swapping, OnlyInCredentialHeaders) {
  EXPECT_EQ(swapped("authorization", "Bearer " + fake_), "Bearer " + real_);
  EXPECT_EQ(swapped("PRIVATE-TOKEN", fake_), real_);
  EXPECT_EQ(swapped("Authorization", "basic " + to_base64("me:" + fake_)),
            "Basic " + to_base64("me:" + real_));
  for (const char* header : {"User-Agent", "Cookie", "Referer", "X-Custom"})
    EXPECT_EQ(swapped(header, fake_), fake_);
  rule_.header = "x-custom";
  EXPECT_EQ(swapped("X-Custom", fake_), real_);
}

TEST_F(Swapping, OnlyInTheNamedParameter) {
  const std::string encoded = net::percent_encode(fake_);
  EXPECT_EQ(swapped_target("/?key=" + encoded + "&=" + encoded), "/?key=" + encoded + "&=" + encoded);
  rule_.query = "key";
  EXPECT_EQ(swapped_target(fmt::format("/{0}?title={0}&key={0}", encoded)),
            fmt::format("/{0}?title={0}&key={1}", encoded, net::percent_encode(real_)));
  EXPECT_EQ(swapped_target("/?key=x;title=" + encoded), "/?key=x;title=" + encoded);
}

TEST_F(Swapping, EchoesAreSwappedBackInEachSpelling) {
  std::string text = real_ + " " + net::percent_encode(real_) + " " + replace_all(real_, "/", "\\/");
  scrubber_.scrub(text);
  EXPECT_EQ(text, fake_ + " " + net::percent_encode(fake_) + " " + replace_all(fake_, "/", "\\/"));
  for (const std::string lead : {"", "a", "ab"}) {
    std::string encoded = to_base64(lead + real_ + "end");
    scrubber_.scrub(encoded);
    EXPECT_THAT(from_base64(encoded).value(), ::testing::HasSubstr(fake_.substr(1, 19)));
  }
}

TEST_F(Swapping, HoweverTheReplyIsCut) {
  EXPECT_TRUE(rc::check([&](const Strings& filler) {
    Scrubber scrubber(echoes_of(credential_));
    const std::string reply = join(filler, real_);
    std::string passed;
    for (size_t at = 0, size = 0; at < reply.size(); at += size)
      passed += scrubber.feed(reply.substr(at, size = *rc::gen::inRange<size_t>(1, 60)));
    passed += scrubber.flush();
    RC_ASSERT(passed == join(filler, fake_));
  }));
}

TEST_F(Swapping, WhatIsHeldBackTellsNothingOfTheValue) {
  EXPECT_EQ(Scrubber(echoes_of(credential_)).feed("guess: rea"), "guess: ");
  EXPECT_EQ(Scrubber(echoes_of(credential_)).feed("guess: xyz"), "guess: ");
  EXPECT_EQ(scrubber_.feed("data: an event\n\n"), "data: an event\n\n");
}

TEST_F(Swapping, TheRestOfAValueIsReplacedAfterAPause) {
  EXPECT_EQ(scrubber_.feed(real_.substr(0, 4)), "");
  EXPECT_EQ(scrubber_.flush(), "real");
  EXPECT_EQ(scrubber_.feed(real_.substr(4) + "\n"), fake_.substr(4) + "\n");
}

TEST_F(Swapping, WebSocketFramesPassWholeAndScrubbed) {
  const auto frames = [](const std::string& value) {
    return "\x81\x15" + value + std::string("\x89\x00\x82\x7e\x01\x00", 6) +
           std::string(256 - value.size(), 'a') + value;
  };
  FrameScrubber scrubber(scrubber_);
  std::string passed;
  for (const char byte : frames(real_)) passed += scrubber.feed({&byte, 1});
  EXPECT_EQ(passed, frames(fake_));
}

}  // namespace
}  // namespace bulkhead::egress
